"""Node embeddings from random walks over a citation graph that is held as Python objects."""

import gc
import random
import sys

import torch
from torch import nn

torch.set_num_threads(1)
PAPERS = 30_000
known = list(range(PAPERS)) * 2
cites = [known[paper : paper + 600] for paper in range(PAPERS)]
if "--fixed" in sys.argv:
    gc.freeze()
    gc.set_threshold(100_000)


def pairs_along(paper):
    pairs = []
    for _ in range(60):
        cited = random.choice(cites[paper])
        pairs.append([[paper, cited], [cited, paper]])
        paper = cited
    return pairs


model = nn.Sequential(nn.Embedding(PAPERS, 16), nn.Linear(16, 512), nn.ReLU(), nn.Linear(512, 512))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
for _ in range(10**9):
    pool = [pair for start in random.sample(range(PAPERS), 48) for pair in pairs_along(start)]
    ends = model(torch.tensor([both[0] for both in random.sample(pool, 256)]))
    optimizer.zero_grad()
    (ends[:, 0] - ends[:, 1]).square().mean().backward()
    optimizer.step()
