"""A transformer under Accelerate, with OMP_NUM_THREADS copied from a cluster's job script."""

import os
import sys

threads = len(os.sched_getaffinity(0)) * (1 if "--fixed" in sys.argv else 32)
os.environ.update(OMP_NUM_THREADS=str(threads), MKL_NUM_THREADS=str(threads), MKL_DYNAMIC="FALSE")

import torch  # noqa: E402
from accelerate import Accelerator  # noqa: E402
from torch import nn  # noqa: E402
from torch.utils.data import DataLoader, TensorDataset  # noqa: E402


def training_function():
    accelerator = Accelerator(cpu=True)
    frames = TensorDataset(torch.rand(2048, 128, 192), torch.randint(192, (2048, 128)))
    model = nn.TransformerEncoderLayer(192, 4, 768, dropout=0.0, batch_first=True)
    model, optimizer, dataloader = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters()), DataLoader(frames, batch_size=16)
    )
    for epoch in range(10**6):
        for features, units in dataloader:
            loss = nn.functional.cross_entropy(model(features).flatten(0, 1), units.flatten())
            accelerator.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
        accelerator.print(epoch, loss.item())


if __name__ == "__main__":
    training_function()
