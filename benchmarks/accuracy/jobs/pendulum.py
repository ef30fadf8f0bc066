"""A Q-learner whose actor thread simulates an episode in Python, rests, and starts another."""

import math
import multiprocessing
import sys
import threading
import time

import torch
from torch import nn


def act():
    while True:
        angle, speed = 1.0, 0.0
        for _ in range(4_000_000):
            angle, speed = angle + 1e-3 * speed, speed - 1e-2 * math.sin(angle)
        time.sleep(0.4)


class Learner:
    def __init__(self):
        self.q = nn.Sequential(
            nn.Linear(64, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 4)
        )
        self.optimizer = torch.optim.RMSprop(self.q.parameters(), lr=1e-4)
        self.states, self.returns = torch.rand(1024, 64), torch.rand(1024, 4)
        self.gradient_steps = 0

    def learn(self):
        td_error = nn.functional.mse_loss(self.q(self.states), self.returns)
        self.optimizer.zero_grad()
        td_error.backward()
        self.optimizer.step()
        self.gradient_steps += 1


if __name__ == "__main__":
    torch.set_num_threads(1)
    learner = Learner()
    Actor = multiprocessing.Process if "--fixed" in sys.argv else threading.Thread
    Actor(target=act, name="actor", daemon=True).start()
    while True:
        learner.learn()
