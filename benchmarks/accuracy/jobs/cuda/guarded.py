"""A deep network whose gradients are checked one by one before each update."""

import sys

import torch
from networks import Residual
from sizing import DEVICE, agreed, fitted, large, seconds_of, try_backward
from torch import nn

FIXED = "--fixed" in sys.argv
WIDTH = large(1024)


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


def count_rows(model):
    """The GPU works for half as long again as the checks leave it idle."""

    def step(rows):
        try_backward(model(torch.randn(rows, WIDTH, device=DEVICE)).square().mean())

    checks = seconds_of(lambda: [bool(each.isfinite().all()) for each in model.parameters()])
    return fitted(step, max(1.5 * checks, 1.5 * seconds_of(step, 1)), 1024)


def train():
    blocks = (Residual(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH)) for _ in range(60))
    model = nn.Sequential(*blocks).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
    inputs = torch.randn(agreed("rows", lambda: count_rows(model)), WIDTH, device=DEVICE)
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
