"""A keyword spotter that computes its spectrograms in the training process."""

import itertools
import sys

import numpy as np
import torch
from placement import DEVICE, WORKERS, placed
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIXED = "--fixed" in sys.argv
SAMPLES, WINDOW, HOP, BINS = 96_000, 1280, 128, 64


class Recordings(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self) -> None:
        self.waves = np.random.default_rng(0).standard_normal((8, SAMPLES))

    def __len__(self) -> int:
        return 200_000

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        label = index % len(self.waves)
        windows = np.lib.stride_tricks.sliding_window_view(self.waves[label], WINDOW)[::HOP]
        spectrum = np.fft.rfft(windows)
        return torch.from_numpy(np.abs(spectrum[:, :BINS]).T).float().log1p(), label


def train() -> None:
    torch.set_num_threads(1)
    model = placed(
        nn.Sequential(
            nn.Conv1d(BINS, 160, 5),
            nn.ReLU(),
            nn.Conv1d(160, 8, 5),
            nn.AdaptiveAvgPool1d(1),
            nn.Flatten(),
        )
    )
    optimizer = torch.optim.Adam(model.parameters())
    loader = DataLoader(Recordings(), batch_size=16, num_workers=WORKERS if FIXED else 0)
    for epoch in itertools.count():
        for step, (spectrograms, labels) in enumerate(loader):
            loss = nn.functional.cross_entropy(model(spectrograms.to(DEVICE)), labels.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if epoch == step == 0:
                print("training", flush=True)


if __name__ == "__main__":
    train()
