"""What the jobs share: their options, a model, and the timers that give the truth."""

import argparse
import contextlib
import json
import os
import time

import torch
from torch import nn

BATCH, WIDTH, CLASSES = 128, 512, 10


def parse_options():
    parser = argparse.ArgumentParser()
    parser.add_argument("--truth", required=True)
    parser.add_argument("--out-dir", default="out")
    parser.add_argument("--every", type=int, default=150, help="steps between two pauses")
    parser.add_argument("--batches", type=int, default=0, help="of a validation")
    parser.add_argument("--ballast", type=int, default=0, help="MB more in each checkpoint")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--text", action="store_true", help="log lines, and not to TensorBoard")
    return parser.parse_args()


class Net(nn.Module):
    def __init__(self, ballast=0):
        super().__init__()
        torch.set_num_threads(1)
        hidden = (layer for _ in range(5) for layer in (nn.Linear(WIDTH, WIDTH), nn.ReLU()))
        self.layers = nn.Sequential(*hidden, nn.Linear(WIDTH, CLASSES))
        self.table = nn.Parameter(torch.ones(1 + ballast * 250_000), requires_grad=False)

    def forward(self, inputs, labels):
        return {"loss": nn.functional.cross_entropy(self.layers(inputs), labels)}


class Batches(torch.utils.data.Dataset):
    """Each item is a whole batch."""

    def __init__(self, count):
        self.count = count
        self.batch = {"inputs": torch.randn(BATCH, WIDTH), "labels": torch.arange(BATCH) % CLASSES}

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return dict(self.batch)


class Timers:
    """They append to a file that is not held open, and that names no loss."""

    def __init__(self, options):
        self.path, self.every, self.steps = options.truth, options.every, 0

    def note(self, kind, start):
        with open(self.path, "a") as file:
            print(json.dumps([kind, start, time.time()]), file=file)

    def stepped(self):
        if self.steps % (self.every // 2) == 0:
            self.note("half", time.time())
        self.steps += 1

    @contextlib.contextmanager
    def timing(self, kind):
        start = time.time()
        yield
        self.note(kind, start)


def newest(paths):
    return str(max(paths, key=os.path.getmtime))
