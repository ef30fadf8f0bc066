"""Domain adaptation that repeats the smaller data set, through an iterator that runs out."""

import torch
from torch import nn

torch.set_num_threads(1)


def repeated(batches):
    while True:
        yield from batches


model = nn.Linear(256, 256)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
target = repeated(map(torch.tanh, torch.randn(200, 64, 256)))
for _ in range(10**9):
    optimizer.zero_grad()
    model(next(target)).square().mean().backward()
    optimizer.step()
