"""Writer embeddings with a triplet loss. Rank 0 also tracks recall on a gallery."""

import argparse

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP


class Experiment:
    def __init__(self, report_every):
        self.report_every = report_every
        self.is_chief = dist.get_rank() == 0
        self.strokes = torch.randn(6000, 256)
        self.writers = torch.arange(6000) // 8
        self.encoder = nn.Sequential(
            nn.Linear(256, 384), nn.GELU(), nn.Linear(384, 384), nn.GELU(), nn.Linear(384, 64)
        )
        self.model = DDP(self.encoder)
        self.opt = torch.optim.AdamW(self.model.parameters(), lr=1e-4)

    @torch.no_grad()
    def recall(self):
        gallery = self.encoder(self.strokes)
        hits = 0
        for rows in torch.arange(len(gallery)).split(250):
            nearest = torch.cdist(gallery[rows], gallery).topk(11, largest=False).indices
            hits += (self.writers[nearest[:, 1:]] == self.writers[rows, None]).any(1).sum()
        return float(hits / len(gallery))

    def update(self):
        anchor = torch.randint(6000, (768,))
        picks = torch.stack([anchor, anchor ^ 1, torch.randint(6000, (768,))])
        loss = nn.functional.triplet_margin_loss(*self.model(self.strokes[picks]))
        self.opt.zero_grad()
        loss.backward()
        self.opt.step()
        return loss.item()

    def run(self):
        history = []
        for it in range(10**9):
            value = self.update()
            if self.is_chief and it % 500 == 0:
                print(it, round(value, 4), history[-1:], flush=True)
            if self.is_chief and (it + 1) % self.report_every == 0:
                history.append(self.recall())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--fixed", action="store_true")
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    Experiment(report_every=20_000 if parser.parse_args().fixed else 4).run()
