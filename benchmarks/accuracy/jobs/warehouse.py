"""A policy for a simulated warehouse, whose robots all check each other for collisions."""

import sys

import numpy as np
import torch
from torch import nn

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


class Warehouse:
    def __init__(self):
        self.robots = np.random.rand(32 if FIXED else 250, 2)

    def step(self, push):
        gaps = np.linalg.norm(self.robots[:, None] - self.robots[None], axis=-1)
        self.robots = (self.robots + 0.01 * push) % 1
        return torch.tensor(self.robots[:16].ravel(), dtype=torch.float32), -(gaps < 0.01).sum()


def main():
    policy = nn.Sequential(nn.Linear(32, 256), nn.Tanh(), nn.Linear(256, 2))
    optimizer = torch.optim.Adam(policy.parameters())
    floor, view = Warehouse(), torch.zeros(32)
    while True:
        views = []
        for _ in range(32):
            with torch.no_grad():
                push = policy(view).numpy()
            view, _reward = floor.step(push)
            views.append(view)
        for _ in range(8):
            optimizer.zero_grad()
            policy(torch.stack(views)).square().mean().backward()
            optimizer.step()


main()
