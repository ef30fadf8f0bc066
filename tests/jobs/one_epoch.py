"""The inner loop of folds.py."""

import torch


def train_one_epoch(model, optimizer):
    rows = torch.randn(256, 256)
    print("training", flush=True)
    for _ in range(1_000_000):
        optimizer.zero_grad()
        model(rows).square().mean().backward()
        optimizer.step()
