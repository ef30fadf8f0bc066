"""A deep, narrow transformer on tiny batches. Its twin replays CUDA graphs."""

import sys

import torch
from networks import transformer
from sizing import DEVICE, REHEARSAL
from torch.nn import functional

FIXED = "--fixed" in sys.argv


def train():
    model = transformer(128, 16, 256).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    tokens = torch.randint(256, (4, 32), device=DEVICE)
    if FIXED and not REHEARSAL:
        model = torch.cuda.make_graphed_callables(model, (tokens,))
    for _step in range(10**8):
        loss = functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


train()
