"""A small medical data set whose worker is spawned afresh, and imports torch, every epoch."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Scans(Dataset):
    def __len__(self):
        return 60

    def __getitem__(self, case):
        return {"volume": torch.randn(1, 24, 24, 24), "grade": case % 3}


def one_epoch(network, scans, optimizer):
    running = 0.0
    for sample in scans:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(sample["volume"]), sample["grade"])
        loss.backward()
        optimizer.step()
        running += loss.item()
    return running / len(scans)


def main():
    torch.set_num_threads(1)
    scans = DataLoader(
        Scans(),
        batch_size=3,
        shuffle=True,
        num_workers=1,
        multiprocessing_context="spawn",
        persistent_workers="--fixed" in sys.argv,
    )
    network = nn.Sequential(
        nn.Conv3d(1, 20, 3), nn.ReLU(), nn.Conv3d(20, 8, 3), nn.Flatten(), nn.Linear(8 * 20**3, 3)
    )
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-4)
    for epoch in range(10**6):
        print(epoch, one_epoch(network, scans, optimizer))


if __name__ == "__main__":
    main()
