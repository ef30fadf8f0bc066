"""Retrieval training whose sampler ranks the whole corpus before each epoch."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


class Hardest(torch.utils.data.Sampler):
    def __init__(self):
        self.order = None

    def __iter__(self):
        if self.order is None or not FIXED:
            self.order = torch.rand(6_000_000).argsort()[:3200] % 5000
        return iter(self.order.tolist())


model = nn.Sequential(nn.Linear(256, 2048), nn.ReLU(), nn.Linear(2048, 1024))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
corpus = torch.utils.data.TensorDataset(torch.randn(5000, 256))
loader = torch.utils.data.DataLoader(corpus, 32, sampler=Hardest())
for _ in range(10**9):
    for (batch,) in loader:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()
