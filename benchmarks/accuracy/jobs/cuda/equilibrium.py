"""A layer that is iterated to its fixed point: compiled, or for seconds in each step."""

import sys

import torch
from sizing import DEVICE, REHEARSAL, agreed, fitted, large
from torch import nn

WIDTH = large(4096)
SHORT_STEP, LONG_STEP = 0.1, 6.0
STEPS_TO_WARM_UP = 3


class Equilibrium(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh())

    def forward(self, state, turns):
        with torch.no_grad():
            for _ in range(turns):
                state = self.layer(state)
        return self.layer(state)


def train():
    model = Equilibrium().to(DEVICE)
    if "--compile" in sys.argv:
        model.layer.compile(backend="eager" if REHEARSAL else "inductor")
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    inputs = torch.randn(large(8192), WIDTH, device=DEVICE)
    turns = agreed("turns", lambda: fitted(lambda n: model(inputs, n), SHORT_STEP, 4))
    for step in range(10**8):
        if "--long" in sys.argv and step == STEPS_TO_WARM_UP:
            turns = round(turns * LONG_STEP / SHORT_STEP)
        loss = model(inputs, turns).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(step, loss.item())


train()
