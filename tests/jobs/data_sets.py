"""Trains on the named data set until a line comes on standard input, and then on the next."""

import argparse
import dataclasses
import random
import select
import sys

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, get_worker_info

torch.set_num_threads(1)
MODEL, ROW = nn.Linear(64, 64), torch.ones(64)


class Rows(Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        return ROW


class Stream(IterableDataset):
    def __iter__(self):
        while True:
            yield ROW


def own_shard():
    return get_worker_info()


class Sharded(Stream):
    def __iter__(self):
        own_shard()
        yield from super().__iter__()


class OnPolicy(IterableDataset):
    def __init__(self):
        self.policy = nn.Sequential(MODEL)

    def __iter__(self):
        while True:
            yield self.policy(ROW).detach()


class Placed(Rows):
    device = "cpu"

    def __getitem__(self, index):
        return ROW.to(self.device)


class Sampling(Rows):
    def __getitem__(self, index):
        return ROW * self.negative()

    def negative(self):
        return sum(random.random() for _ in range(2))


class Seeded(Rows):
    def __init__(self):
        self.source, self.file = np.random.default_rng(0), open(__file__)  # noqa: SIM115

    def __getitem__(self, index):
        self.file.seek(0)
        return ROW * self.source.integers(5)


class Resampled(Rows):
    def draw_again(self):
        pass


class Window:
    def __call__(self, row):
        return row.clamp(0, 1)


class Jitter(nn.Module):
    def forward(self, row):
        return row + self.amount()

    @staticmethod
    def amount():
        return torch.empty(1).uniform_()


class Compose:
    def __init__(self, transforms):
        self.transforms = transforms

    def __call__(self, row):
        for transform in self.transforms:
            row = transform(row)
        return row


class Transformed(Rows):
    def __init__(self):
        self.transform = Compose([Window(), Compose([Window(), Jitter()]), abs])

    def __getitem__(self, index):
        return self.transform(ROW)


@dataclasses.dataclass
class Logging:
    plot_every: int = 70


@dataclasses.dataclass
class Config:
    logging: Logging


def train(data, args, config, save_every=900):
    if isinstance(data, Resampled):
        data.draw_again()
    print("ready", flush=True)
    for step, rows in enumerate(DataLoader(data, 4, num_workers=0, timeout=0)):
        MODEL(rows).sum().backward()
        if (step + 1) % args.eval_every == 0:  # by a flag
            MODEL.eval().train()
        if step and not step % config.logging.plot_every:  # by a key
            MODEL.eval().train()
        if select.select([sys.stdin], [], [], 0)[0]:
            return
        if step % save_every != 0:  # by a variable
            continue
        MODEL.state_dict()


parser = argparse.ArgumentParser()
parser.add_argument("--eval-every", type=int, default=500)
parser.add_argument("--patience", type=int, default=3)
for line in sys.stdin:
    name = line.strip()
    data = Subset(Transformed(), range(10**6)) if name == "Subset" else globals()[name]()
    train(data, parser.parse_args(), Config(Logging()))
