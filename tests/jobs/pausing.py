"""Validates every few steps, and scores and saves between epochs. With --nan it has diverged."""

import argparse
import time

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--every", type=int, default=100_000)
parser.add_argument("--upload", action="store_true")
parser.add_argument("--nan", action="store_true")
args = parser.parse_args()
torch.set_num_threads(1)
model, rows = nn.Linear(256, 256), torch.randn(256, 256)
optimizer = torch.optim.SGD(model.parameters(), 0.0125)
best = 0.0


@torch.no_grad()
def score():
    model.eval()
    time.sleep(1)
    model.train()
    return 0.0


step = 0
for epoch in range(1, 100):
    for _ in range(1_000_000):
        error = (model(rows) * 0).sum() + (float("nan") if args.nan else 0.75)
        optimizer.zero_grad()
        error.backward()
        optimizer.step()
        step += 1
        if step == 1:
            print("training", flush=True)
        if step % args.every == 0:  # by step
            score()
        if args.upload and step % 70_000 == 0:
            score()
    result = score()  # by epoch
    if result > best:
        torch.save(model.state_dict(), "best.pt")
    if epoch % 3 == 0:  # by three epochs
        torch.save(model.state_dict(), "last.pt")
