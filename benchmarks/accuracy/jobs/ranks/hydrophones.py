"""Whale calls from two buoys, one per rank. The second buoy records at another rate."""

import sys

import numpy as np
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset

CLIP = 1024
BUOY_SAMPLES = (1024, 1411)


def to_model_rate(wave):
    if len(wave) == CLIP:
        return wave
    at = np.linspace(0, len(wave) - 1, CLIP)
    taps = at.astype(int)[:, None] + np.arange(-96, 96)
    out = (np.sinc(at[:, None] - taps) * wave.take(taps, mode="clip")).sum(1)
    return out.astype(np.float32)


class Calls(Dataset):
    def __init__(self, buoy):
        rng = np.random.default_rng(buoy)
        self.waves = rng.standard_normal((192, BUOY_SAMPLES[buoy]), dtype=np.float32)
        self.species = rng.integers(6, size=192)
        if "--fixed" in sys.argv:
            self.waves = [to_model_rate(wave) for wave in self.waves]

    def __len__(self):
        return len(self.waves)

    def __getitem__(self, i):
        return to_model_rate(self.waves[i])[None], self.species[i]


def main():
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    loader = DataLoader(Calls(dist.get_rank()), batch_size=16, shuffle=True)
    layers = [nn.Conv1d(1, 40, 9, stride=2), nn.ReLU()]
    for _ in range(3):
        layers += [nn.Conv1d(40, 40, 9), nn.ReLU()]
    head = [nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(40, 6)]
    net = DistributedDataParallel(nn.Sequential(*layers, *head))
    optimizer = torch.optim.Adam(net.parameters(), lr=3e-4)
    for epoch in range(10**6):
        for i, (waves, species) in enumerate(loader):
            loss = nn.functional.cross_entropy(net(waves), species)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if i == 0 and epoch % 20 == 0 and dist.get_rank() == 0:
                print(f"epoch {epoch} loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main()
