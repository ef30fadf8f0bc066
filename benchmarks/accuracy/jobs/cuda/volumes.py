"""A small model on large scans, which reach the GPU as float32. Its twin sends bytes."""

import sys

import torch
from sizing import DEVICE, large, pinned
from torch import nn

FIXED = "--fixed" in sys.argv


def train():
    model = nn.Sequential(nn.Linear(4096, 512), nn.ReLU(), nn.Linear(512, 1)).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    scans = torch.ones(large(large(49152)), 4096, dtype=torch.uint8 if FIXED else torch.float32)
    if "--pageable" not in sys.argv or FIXED:
        scans = pinned(scans)
    for _step in range(10**8):
        batch = scans.to(DEVICE)
        loss = model(batch.float()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


train()
