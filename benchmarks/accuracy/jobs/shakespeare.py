"""Healthy: tokens come from a mapped file that fills the page cache, with gradient accumulation."""

import numpy as np
import torch
from torch import nn

torch.set_num_threads(1)
block_size, batch_size, grad_accum = 128, 8, 4

with open("train.bin", "wb") as f:
    for _ in range(300):
        f.write(bytes(range(256)) * 4096)
tokens = np.memmap("train.bin", dtype=np.uint8, mode="r")


def get_batch():
    starts = np.random.randint(len(tokens) - block_size - 1, size=batch_size)
    rows = torch.from_numpy(np.stack([tokens[i : i + block_size + 1] for i in starts])).long()
    return rows[:, :-1], rows[:, 1:]


model = nn.Sequential(nn.Embedding(256, 384), nn.Linear(384, 1536), nn.GELU(), nn.Linear(1536, 256))
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)

iter_num = 0
while True:
    for _ in range(grad_accum):
        X, Y = get_batch()
        loss = nn.functional.cross_entropy(model(X).flatten(0, 1), Y.flatten())
        (loss / grad_accum).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)
    iter_num += 1
    print(f"iter {iter_num}: loss {loss.item():.4f}")
