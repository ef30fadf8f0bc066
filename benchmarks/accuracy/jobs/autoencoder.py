"""A flat script that collects garbage after every batch, for fear of running out of memory."""

import gc
import sys

import torch
from torch import nn

torch.set_num_threads(1)
fixed = "--fixed" in sys.argv

spectra = torch.utils.data.TensorDataset(torch.rand(12_800, 1024))
batches = torch.utils.data.DataLoader(spectra, batch_size=128, shuffle=True)
ae = nn.Sequential(nn.Linear(1024, 1536), nn.GELU(), nn.Linear(1536, 1024))
adam = torch.optim.Adam(ae.parameters(), lr=1e-4)
mse = nn.MSELoss()

for ep in range(1_000_000):
    for (x,) in batches:
        err = mse(ae(x), x)
        adam.zero_grad()
        err.backward()
        adam.step()
        del err
        if not fixed:
            gc.collect()
    print("epoch", ep)
