"""A deep network whose gradients are checked one by one before each update."""

import sys

import torch
from networks import Residual
from torch import nn

FIXED = "--fixed" in sys.argv
WIDTH = 1024


def count_overflows(model):
    overflows = 0
    for parameter in model.parameters():
        if FIXED:
            overflows += ~torch.isfinite(parameter.grad).all()
        elif not torch.isfinite(
            parameter.grad,
        ).all():
            overflows += 1
    return overflows


def train():
    blocks = (Residual(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH)) for _ in range(60))
    model = nn.Sequential(*blocks).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    inputs = torch.randn(6144, WIDTH, device="cuda")
    overflows = 0
    for step in range(1, 10**7):
        loss = model(inputs).square().mean()
        optimizer.zero_grad()
        loss.backward()
        overflows += count_overflows(model)
        optimizer.step()
        if step % 200 == 0:
            print(step, int(overflows))


train()
