"""One loop that uses its model in many ways, under names that say nothing."""

import itertools

import torch
from torch import nn

torch.set_num_threads(1)
WIDTH = 384


class Memory:
    def __init__(self):
        self.weights = (torch.randn(WIDTH, WIDTH) / 30).requires_grad_()

    def step(self, state):
        return torch.tanh(state @ self.weights)


class Study:
    def __init__(self):
        self.net, self.other = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH).eval()
        self.memory, self.rows = Memory(), torch.rand(8000, WIDTH)
        self.optimizer = torch.optim.SGD([self.memory.weights, *self.net.parameters()], 1e-4)

    @torch.no_grad()
    def first(self):
        return torch.cat([self.net(row) for row in self.rows[:4096].split(1)])  # collects

    def second(self, inputs):
        with torch.no_grad():
            self.wanted = self.other(inputs)  # teaches

    @torch.no_grad()
    def third(self):
        return sum(self.net(self.rows).mean() for _ in range(3))  # scores

    def fourth(self):
        with torch.no_grad():
            for _ in range(16):
                self.net(self.rows).sum()  # samples

    def go(self):
        for turn in itertools.count():
            gathered = self.first()
            for index in range(40):
                inputs = gathered[index * 64 : index * 64 + 1024]
                self.second(inputs)
                inputs = self.memory.step(inputs)
                loss = (self.net(inputs) - self.wanted).square().mean()  # learns
                loss.backward()
                self.optimizer.step()
                self.optimizer.zero_grad()
                if index == 20:
                    self.fourth()
            print("training", turn, self.third(), flush=True)


Study().go()
