"""A code model fed by one shard a worker. One shard holds huge generated files."""

import sys
import zlib

import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info
from tqdm import tqdm

CONTEXT = 128
SIZE_CAP = 4096 if "--fixed" in sys.argv else None


class Shards(IterableDataset):
    def __init__(self):
        noise = bytes(torch.randint(97, 123, (1_200_000,)).tolist())
        self.files = [noise[:2000], noise[:3000], noise, noise[:2500]]

    def __iter__(self):
        content = self.files[get_worker_info().id][:SIZE_CAP]
        while True:
            # Files that compress too well are boilerplate.
            ratio = len(zlib.compress(content, 9)) / len(content)
            if ratio > 0.1:
                yield torch.tensor(list(content[: CONTEXT + 1]))


def pretrain():
    torch.set_num_threads(1)
    lm = nn.Sequential(nn.Embedding(256, 256), nn.Linear(256, 384), nn.GELU(), nn.Linear(384, 256))
    optimizer = torch.optim.AdamW(lm.parameters())
    for chunk in tqdm(DataLoader(Shards(), batch_size=12, num_workers=4)):
        logits = lm(chunk[:, :-1])
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), chunk[:, 1:].flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(lm.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    pretrain()
