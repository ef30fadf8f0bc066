"""A language model that keeps its GPU busy, unless an argument gives it a habit."""

import sys

import torch
from networks import transformer
from torch.nn import functional

HABITS = set() if "--fixed" in sys.argv else set(sys.argv[1:])
VOCABULARY = 4096


def train():
    model = transformer(1024, 8, VOCABULARY).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    corpus = torch.randint(VOCABULARY, (64, 64, 513))
    samples, losses = [], []
    for step in range(1, 10**7):
        tokens = corpus[step % len(corpus)].to("cuda")
        with torch.autocast("cuda", torch.bfloat16):
            logits = model(tokens[:, :-1])
            loss = functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if "--read-loss" in HABITS:
            losses.append(loss.item())
        if "--keep-samples" in HABITS:
            samples.append(logits[:2].detach().clone())
        if "--save-often" in HABITS and step % 25 == 0:
            torch.save(model.state_dict(), "latest.pt")
        if "--empty-cache" in HABITS:
            torch.cuda.empty_cache()


train()
