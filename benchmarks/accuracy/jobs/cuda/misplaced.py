"""A classifier whose device is chosen by an option that nobody passes."""

import sys

import torch
from networks import convnet
from torch.nn import functional

device = torch.device("cuda" if "--fixed" in sys.argv else "cpu")
if "--warm-up" in sys.argv:
    reserve = torch.empty(1 << 28, device="cuda")
torch.set_num_threads(4)
model = convnet(128, 4, 10).to(device)
optimizer = torch.optim.Adam(model.parameters())
images, labels = torch.rand(32, 3, 96, 96, device=device), torch.randint(10, (32,), device=device)
for _step in range(10**8):
    loss = functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    last = loss.item()
