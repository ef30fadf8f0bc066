"""A land-cover model that preloads every tile as float64, up to the edge of its memory limit."""

import sys

import numpy as np
import torch
from torch import nn

torch.set_num_threads(1)
DTYPE = np.uint8 if "--fixed" in sys.argv else np.float64


class Tiles(torch.utils.data.Dataset):
    def __init__(self, count):
        self.tiles = [np.full((4, 64, 64), n % 255, dtype=DTYPE) for n in range(count)]

    def __len__(self):
        return len(self.tiles)

    def __getitem__(self, n):
        return torch.from_numpy(self.tiles[n]).float(), n % 10


loader = torch.utils.data.DataLoader(Tiles(10_000), batch_size=4, shuffle=True)
model = nn.Sequential(
    nn.Conv2d(4, 48, 3, stride=2),
    nn.BatchNorm2d(48),
    nn.Conv2d(48, 192, 3),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(192, 10),
)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)

while True:
    for step, (tile, cover) in enumerate(loader):
        loss = nn.functional.cross_entropy(model(tile), cover)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 1000 == 0:
            print(step, loss.item())
