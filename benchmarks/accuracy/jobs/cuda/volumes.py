"""A small model on large scans, which reach the GPU as float32. Its twin sends bytes."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


def train():
    model = nn.Sequential(nn.Linear(4096, 512), nn.ReLU(), nn.Linear(512, 1)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    scans = torch.ones(49152, 4096, dtype=torch.uint8 if FIXED else torch.float32)
    if "--pageable" not in sys.argv or FIXED:
        scans = scans.pin_memory()
    for _step in range(10**8):
        batch = scans.to("cuda")
        loss = model(batch.float()).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


train()
