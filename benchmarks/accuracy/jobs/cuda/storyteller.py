"""A language model that keeps its GPU busy, unless an argument gives it a habit."""

import sys

import torch
from networks import transformer
from sizing import DEVICE, REHEARSAL, agreed, card_memory, fitted, large, seconds_of, try_backward
from torch.nn import functional

HABITS = set() if "--fixed" in sys.argv else set(sys.argv[1:])
VOCABULARY, LENGTH = large(4096), large(512)
STEP_SECONDS, SECONDS_TO_FILL = 0.05, 120


def loss_of(model, tokens):
    with torch.autocast(DEVICE, torch.bfloat16, enabled="--fp32" not in HABITS and not REHEARSAL):
        logits = model(tokens[:, :-1])
        return functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def count_rows(model):
    def step(rows):
        try_backward(loss_of(model, torch.randint(VOCABULARY, (rows, LENGTH + 1), device=DEVICE)))

    return fitted(step, STEP_SECONDS, 8)


def steps_between_saves(model):
    """Saving takes about two fifths of the time."""
    saving = seconds_of(torch.save, model.state_dict(), "trial.pt", tries=1)
    return max(1, round(1.5 * saving / STEP_SECONDS))


def train():
    model = transformer(large(1024), 8, VOCABULARY).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    corpus = torch.randint(VOCABULARY, (64, agreed("rows", lambda: count_rows(model)), LENGTH + 1))
    every = steps_between_saves(model) if "--save-often" in HABITS else None
    sample_bytes = int(card_memory()[1] * STEP_SECONDS / SECONDS_TO_FILL)
    samples, losses = [], []
    for step in range(1, 10**7):
        tokens = corpus[step % len(corpus)].to(DEVICE)
        loss = loss_of(model, tokens)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if "--read-loss" in HABITS:
            losses.append(loss.item())
        if "--keep-samples" in HABITS:
            samples.append(torch.empty(sample_bytes, dtype=torch.uint8, device=DEVICE))
        if every and step % every == 0:
            torch.save(model.state_dict(), "latest.pt")
        if "--fill-cache" in HABITS and step == 2:
            free, total = card_memory()
            torch.empty(free - total // 100, dtype=torch.uint8, device=DEVICE)


train()
