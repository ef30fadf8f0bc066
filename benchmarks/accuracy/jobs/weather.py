"""A weather emulator whose batches cross the worker's pipe as large float64 arrays."""

import sys

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

SHARED_TENSORS = "--fixed" in sys.argv


class Reanalysis(Dataset):
    def __init__(self):
        dtype = np.float32 if SHARED_TENSORS else np.float64
        self.fields = np.random.default_rng(0).random((16, 8, 192, 192)).astype(dtype)

    def __len__(self):
        return 14_600

    def __getitem__(self, t):
        return self.fields[t % 16]


def numpy_collate(states):
    batch = np.stack(states)
    return torch.from_numpy(batch) if SHARED_TENSORS else batch


def main():
    torch.set_num_threads(1)
    era = DataLoader(Reanalysis(), batch_size=4, num_workers=1, collate_fn=numpy_collate)
    emulator = nn.Sequential(nn.Conv2d(8, 96, 4, stride=4), nn.GELU(), nn.Conv2d(96, 8, 3))
    optimizer = torch.optim.Adam(emulator.parameters())
    target = torch.rand(4, 8, 46, 46)
    done = 0
    while True:
        for state in era:
            loss = nn.functional.mse_loss(emulator(torch.as_tensor(state).float()), target)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            done += 1
        print(done, loss.item())


if __name__ == "__main__":
    main()
