"""A classifier that keeps an eye on the singular values of a layer."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(400, 400), nn.ReLU(), nn.Linear(400, 4000))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
x, y = torch.randn(256, 400), torch.randint(4000, (256,))
for step in range(10**9):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()
    optimizer.step()
    if not FIXED or step % 100 == 0:
        spread = torch.linalg.svdvals(model[0].weight.detach())
