"""A recurrent model whose state keeps its whole history in the graph."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)
cell, head = nn.GRUCell(16, 64), nn.Linear(64, 16)
encoder = nn.Sequential(nn.Linear(512, 1024), nn.ReLU(), nn.Linear(1024, 16))
optimizer = torch.optim.SGD(encoder.parameters(), lr=0.01)
windows, state = torch.randn(256, 512), torch.zeros(8, 64)
for _ in range(10**9):
    state = cell(torch.randn(8, 16), state.detach() if FIXED else state)
    loss = head(state).square().mean() + encoder(windows).square().mean()
    optimizer.zero_grad()
    loss.backward(retain_graph=True)
    optimizer.step()
