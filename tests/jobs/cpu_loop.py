"""A plain loop on the CPU. Its options choose the loader and the model."""

import argparse
import ctypes
import itertools
import time

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--items", default="cheap")
parser.add_argument("--model", default="wide")
parser.add_argument("--workers", type=int, default=1)
parser.add_argument("--start", default="fork")
parser.add_argument("--batches", type=int, default=10**5)
parser.add_argument("--unnamed-workers", action="store_true")
parser.add_argument("--api-key")
options = parser.parse_args()


class Items(torch.utils.data.Dataset):
    def __len__(self):
        return 8 * options.batches

    def __getitem__(self, index):
        if options.items == "heavy":
            torch.rand(150_000).sort()  # heavy item
        return torch.ones(256)


class Stack(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(256, width), nn.Linear(width, width), nn.ReLU()])

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        if options.model == "elementwise":
            total = 0
            with torch.no_grad():
                for index in range(3000):
                    total += x[0, index % 8] * x[1, index % 8]  # element
        return x


def forget_name(_worker):
    """torch before 2.5 does not name its workers."""
    ctypes.CDLL(None).prctl(15, b"python")


def learn(batch):
    model(batch).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if options.model == "saving":
        for _copy in range(5):
            torch.save(model.state_dict(), "last.pt")
    print(time.monotonic(), flush=True)


def train():
    for _epoch in itertools.count():
        for _index, batch in enumerate(loader):
            learn(batch)


if __name__ == "__main__":
    torch.set_num_threads(1)
    model = Stack({"tiny": 16, "elementwise": 16}.get(options.model, 3000))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-5)
    loader = torch.utils.data.DataLoader(
        Items(),
        batch_size=8,
        num_workers=options.workers,
        multiprocessing_context=options.start if options.workers else None,
        worker_init_fn=forget_name if options.unnamed_workers else None,
    )
    train()
