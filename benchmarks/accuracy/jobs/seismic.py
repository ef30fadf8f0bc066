"""An earthquake picker that sorts each trace in the training process, and also saves too often."""

import sys

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIXED = "--fixed" in sys.argv


class Traces(Dataset):
    def __init__(self):
        self.raw = np.random.default_rng(0).standard_normal(120_000)

    def __len__(self):
        return 30_000

    def __getitem__(self, i):
        ranks = np.argsort(self.raw, kind="stable")
        return torch.from_numpy(ranks[:2048] / len(ranks)).float()[None], i % 3


class Solver:
    def __init__(self):
        self.model = nn.Sequential(
            nn.Conv1d(1, 96, 9), nn.ReLU(), nn.Conv1d(96, 96, 9), nn.Flatten(), nn.LazyLinear(3)
        )
        self.model.register_buffer("templates", torch.rand(60_000_000))
        self.model(torch.rand(1, 1, 2048))
        self.optim = torch.optim.SGD(self.model.parameters(), lr=1e-5)
        self.data = DataLoader(Traces(), batch_size=6, num_workers=1 if FIXED else 0)

    def snapshot(self):
        torch.save(self.model.state_dict(), "picker.pth")

    def solve(self, snapshot_every):
        while True:
            for it, (trace, wave) in enumerate(self.data, 1):
                loss = nn.functional.cross_entropy(self.model(trace), wave)
                self.optim.zero_grad()
                loss.backward()
                self.optim.step()
                if it % snapshot_every == 0:
                    self.snapshot()


if __name__ == "__main__":
    torch.set_num_threads(1)
    Solver().solve(snapshot_every=5000 if FIXED else 6)
