"""Click prediction that works out a running AUC over every prediction so far."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(200, 512), nn.ReLU(), nn.Linear(512, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
features, clicks = torch.randn(512, 200), torch.randint(2, (512,)).float()
scores = []
for step in range(10**9):
    logits = model(features).squeeze(1)
    loss = nn.functional.binary_cross_entropy_with_logits(logits, clicks)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if FIXED and step % 5 == 0:
        scores.clear()
    scores.append(logits.detach()[:256])
    ranking = torch.cat(scores).argsort()
