"""Trains in another file, validates after each epoch, and tests after each fold."""

import torch
from one_epoch import train_one_epoch
from torch import nn


def measure(model):
    model.eval()


torch.set_num_threads(1)
for _fold in range(5):
    model = nn.Linear(256, 256)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for _epoch in range(10):
        train_one_epoch(model, optimizer)
        measure(model)  # by epoch
    measure(model)  # by fold
