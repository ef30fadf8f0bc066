"""A small classifier with eight DataLoader workers."""

import warnings

import torch
from torch import nn


class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 64_000

    def __getitem__(self, index):
        return torch.rand(3, 96, 96).roll(index % 7, 1)[:, ::2, ::2], index % 10


warnings.simplefilter("ignore")  # More workers than cores.
torch.set_num_threads(1)
layers = nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()
model = nn.Sequential(*layers, nn.Linear(32, 10))
optimizer = torch.optim.Adam(model.parameters())
loader = torch.utils.data.DataLoader(Noise(), batch_size=16, num_workers=8)
for _epoch in range(10**6):
    for step, (images, labels) in enumerate(loader):
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()
        if step == 0:
            print("training", flush=True)
