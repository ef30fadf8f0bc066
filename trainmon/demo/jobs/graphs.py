"""A point-cloud model with batch size 1 and a heavy collate function, on a slice of a server."""

import itertools
import os
import sys

import torch
from placement import DEVICE, WORKERS, placed
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIXED = "--fixed" in sys.argv
POINTS, NEIGHBOURS, WIDTH = 1200, 16, 1024


class Clouds(Dataset[torch.Tensor]):
    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.rand(POINTS, 3)


def link_neighbours(batch: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    (points,) = batch
    nearest = torch.cdist(points, points).argsort(dim=1)[:, :NEIGHBOURS]
    return points[nearest].flatten(1), points


def train() -> None:
    if not FIXED:  # What a scheduler does to a job that asked for one CPU.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    model = placed(
        nn.Sequential(
            nn.Linear(3 * NEIGHBOURS, WIDTH), nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 3)
        )
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    loader = DataLoader(Clouds(), batch_size=1, num_workers=WORKERS, collate_fn=link_neighbours)
    for epoch in itertools.count():
        for step, (neighbours, points) in enumerate(loader):
            loss = nn.functional.mse_loss(model(neighbours.to(DEVICE)), points.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if epoch == step == 0:
                print("training", flush=True)


if __name__ == "__main__":
    train()
