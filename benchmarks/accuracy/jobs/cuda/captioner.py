"""A model that keeps its GPU busy under Accelerate, whose loader copies each batch to it."""

import torch
from accelerate import Accelerator
from networks import convnet
from sizing import DEVICE, REHEARSAL, agreed, fitted, large, try_backward
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset


def count_images(model):
    def step(count):
        try_backward(model(torch.rand(count, 3, 64, 64, device=DEVICE)).mean())

    return fitted(step, 0.1, 16)


def train():
    accelerator = Accelerator(cpu=REHEARSAL)
    model = convnet(large(1024), 24, 10).to(DEVICE)
    batch_size = agreed("images", lambda: count_images(model))
    images = torch.rand(1, 3, 64, 64).expand(10**6, -1, -1, -1)
    dataset = TensorDataset(images, torch.randint(10, (10**6,)))
    loader = DataLoader(dataset, batch_size, num_workers=2, pin_memory=True)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    for batch, labels in loader:
        loss = functional.cross_entropy(model(batch), labels)
        optimizer.zero_grad()
        accelerator.backward(loss)
        optimizer.step()


train()
