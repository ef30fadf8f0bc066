"""Playlist moods under DDP, from a model that still has its next-track head from pretraining."""

import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

TRACKS, FEATURES, MOODS = 120_000, 64, 20


class PlaylistModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(FEATURES, 256), nn.ReLU(), nn.Linear(256, 256))
        self.heads = nn.ModuleDict(
            {"next_track": nn.Linear(256, TRACKS), "mood": nn.Linear(256, MOODS)}
        )

    def forward(self, audio, task):
        return self.heads[task](self.trunk(audio).relu().mean(1))


torch.set_num_threads(1)
dist.init_process_group("gloo")
torch.manual_seed(7)

playlists = TensorDataset(torch.randn(6400, 48, FEATURES), torch.rand(6400, MOODS).round())
sampler = DistributedSampler(playlists)
loader = DataLoader(playlists, batch_size=64, sampler=sampler)

tagger = PlaylistModel()
frozen = "--fixed" in sys.argv
tagger.heads["next_track"].requires_grad_(not frozen)
tagger = DistributedDataParallel(tagger, find_unused_parameters=not frozen)
sgd = torch.optim.SGD([p for p in tagger.parameters() if p.requires_grad], lr=0.05)
criterion = nn.BCEWithLogitsLoss()

seen = 0
for epoch in range(10**6):
    sampler.set_epoch(epoch)
    for audio, moods in loader:
        loss = criterion(tagger(audio, "mood"), moods)
        sgd.zero_grad()
        loss.backward()
        sgd.step()
        if seen % 1000 == 0 and dist.get_rank() == 0:
            print(f"epoch {epoch}, batch {seen}: {loss.item():.4f}", flush=True)
        seen += 1
