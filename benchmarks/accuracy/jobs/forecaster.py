"""A load forecaster that asks for the thread count of a far larger server."""

import os
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

CORES = len(os.sched_getaffinity(0))


def main():
    torch.set_num_threads(CORES if "--fixed" in sys.argv else 16 * CORES)
    windows = TensorDataset(torch.rand(6400, 16, 256), torch.rand(6400, 1, 256))
    loader = DataLoader(windows, batch_size=16, shuffle=True)
    blocks = [nn.Conv1d(16, 64, 1)]
    for dilation in (1, 2, 4, 8):
        blocks += [nn.Conv1d(64, 64, 3, padding=dilation, dilation=dilation), nn.GELU()]
    tcn = nn.Sequential(*blocks, nn.Conv1d(64, 1, 1))
    optimizer = torch.optim.Adam(tcn.parameters())
    for epoch in range(10**6):
        for past, future in loader:
            loss = nn.functional.l1_loss(tcn(past), future)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(epoch, loss.item())


if __name__ == "__main__":
    main()
