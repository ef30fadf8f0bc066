"""A ranker that reads its loss in each step, and then draws negatives on the host."""

import sys

import numpy as np
import torch
from torch import nn

FIXED = "--fixed" in sys.argv
ITEMS, BATCH, WIDTH = 600_000, 4096, 2048
random = np.random.default_rng(0)
popularity = random.random(ITEMS)


def draw_negatives():
    ranked = np.argsort(popularity * random.random(ITEMS))
    return torch.from_numpy(ranked[-BATCH:].copy()).pin_memory()


def train():
    layers = (part for _ in range(12) for part in (nn.Linear(WIDTH, WIDTH), nn.GELU()))
    model = nn.Sequential(nn.Embedding(ITEMS, 16), nn.Linear(16, WIDTH), *layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    running = 0.0
    for step in range(1, 10**7):
        items = draw_negatives().to("cuda", non_blocking=True)
        loss = model(items).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if FIXED:
            running += loss.detach()
        else:
            running += loss.item()
        if step % 200 == 0:
            print(step, float(running) / step)


train()
