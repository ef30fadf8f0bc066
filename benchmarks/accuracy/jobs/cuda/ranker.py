"""A ranker that reads its loss in each step, and then draws negatives on the host."""

import sys

import numpy as np
import torch
from sizing import DEVICE, agreed, fitted, large, pinned, seconds_of, try_backward
from torch import nn

FIXED = "--fixed" in sys.argv
ITEMS, WIDTH = 600_000, large(2048)
random = np.random.default_rng(0)
popularity = random.random(ITEMS)


def draw_negatives(count):
    ranked = np.argsort(popularity * random.random(ITEMS))
    return pinned(torch.from_numpy(ranked[-count:].copy()))


def count_items(model):
    """The GPU and the host need about as long as each other."""

    def step(count):
        try_backward(model(torch.randint(ITEMS, (count,), device=DEVICE)).square().mean())

    return fitted(step, 1.2 * seconds_of(draw_negatives, 1024), 1024)


def train():
    layers = (part for _ in range(12) for part in (nn.Linear(WIDTH, WIDTH), nn.GELU()))
    model = nn.Sequential(nn.Embedding(ITEMS, 16), nn.Linear(16, WIDTH), *layers).to(DEVICE)
    count = agreed("items", lambda: count_items(model))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    running = 0.0
    for step in range(1, 10**7):
        items = draw_negatives(count).to(DEVICE, non_blocking=True)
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
