"""Contrastive training that keeps every batch's embeddings for a plot at the end."""

import sys

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

KEEP_ALL = "--fixed" not in sys.argv


def info_nce(z):
    z = F.normalize(z, dim=1)
    return F.cross_entropy(z[::2] @ z[1::2].T / 0.1, torch.arange(len(z) // 2))


def pretrain():
    torch.set_num_threads(1)
    views = DataLoader(TensorDataset(torch.rand(25_600, 256)), batch_size=256)
    encoder = nn.Sequential(nn.Linear(256, 2048), nn.ReLU(), nn.Linear(2048, 1024))
    optimizer = torch.optim.SGD(encoder.parameters(), lr=0.01)
    seen = []
    while True:
        for (x,) in views:
            z = encoder(x)
            loss = info_nce(z)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if not KEEP_ALL:
                seen.clear()
            seen.append(z.detach())


if __name__ == "__main__":
    pretrain()
