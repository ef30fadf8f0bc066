"""An anomaly detector that fills a large shuffle buffer before each epoch."""

import sys

import numpy as np
import torch
from torch import nn

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)


class Records(torch.utils.data.IterableDataset):
    def __iter__(self):
        buffer = []
        for _ in range(2400):
            buffer.append(np.fft.rfft(np.random.rand(40_000))[:256].real.astype("f4"))
            if len(buffer) >= (32 if FIXED else 2300):
                yield buffer.pop(np.random.randint(len(buffer)))
        yield from buffer


model = nn.Sequential(nn.Linear(256, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.Linear(2048, 256))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-9)
loader = torch.utils.data.DataLoader(Records(), 32, num_workers=1, persistent_workers=True)
for _ in range(10**9):
    for batch in loader:
        optimizer.zero_grad()
        (model(batch) - batch).square().mean().backward()
        optimizer.step()
