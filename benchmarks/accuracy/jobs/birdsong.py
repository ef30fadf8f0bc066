"""A birdsong classifier. A few recordings last for hours, and are filtered before the crop."""

import sys

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

CROP_FIRST = "--fixed" in sys.argv
CROP = 4096


class FieldRecordings(Dataset):
    def __init__(self):
        self.tape = np.random.default_rng(0).standard_normal(4_000_000)
        self.band_pass = np.hanning(1024) / 512

    def __len__(self):
        return 48_000

    def __getitem__(self, idx):
        wave = self.tape if idx % 200 == 37 else self.tape[: 2 * CROP]
        if CROP_FIRST:
            wave = wave[: 2 * CROP]
        filtered = np.convolve(wave, self.band_pass, mode="valid")
        return torch.tensor(filtered[:CROP], dtype=torch.float32)[None], idx % 12


class Experiment:
    def __init__(self):
        self.loader = DataLoader(FieldRecordings(), batch_size=8, num_workers=3)
        self.model = nn.Sequential(
            nn.Conv1d(1, 64, 16, stride=4),
            nn.ReLU(),
            nn.Conv1d(64, 96, 5),
            nn.AdaptiveAvgPool1d(1),
            nn.Flatten(),
            nn.Linear(96, 12),
        )
        self.optimizer = torch.optim.Adam(self.model.parameters())
        self.loss_fn = nn.CrossEntropyLoss()

    def update(self, batch):
        waves, species = batch
        self.optimizer.zero_grad()
        self.loss_fn(self.model(waves), species).backward()
        self.optimizer.step()

    def run(self):
        while True:
            for batch in self.loader:
                self.update(batch)


if __name__ == "__main__":
    torch.set_num_threads(1)
    Experiment().run()
