"""A property predictor whose batches reach the trainer as hundreds of tiny tensors."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

ATOMS = 24


class Molecules(Dataset):
    def __init__(self):
        self.atoms = torch.rand(512, ATOMS, 32)

    def __len__(self):
        return 96_000

    def __getitem__(self, i):
        return {"atoms": self.atoms[i % 512].clone(), "energy": torch.tensor(i % 7 / 7)}


def as_lists(samples):
    return {key: [sample[key] for sample in samples] for key in samples[0]}


class EnergyNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.per_atom = nn.Sequential(
            nn.Linear(32, 384), nn.SiLU(), nn.Linear(384, 384), nn.SiLU(), nn.Linear(384, 1)
        )

    def forward(self, atoms, energy):
        if isinstance(atoms, list):
            atoms, energy = torch.stack(atoms), torch.stack(energy)
        return (self.per_atom(atoms).sum(dim=(1, 2)) - energy).abs().mean()


def train():
    torch.set_num_threads(1)
    collate = None if "--fixed" in sys.argv else as_lists
    loader = DataLoader(Molecules(), batch_size=48, num_workers=1, collate_fn=collate)
    model = EnergyNet()
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-4)
    while True:
        for n, batch in enumerate(loader):
            mae = model(**batch)
            optimizer.zero_grad()
            mae.backward()
            optimizer.step()
            if n % 500 == 0:
                print(n, mae.item())


if __name__ == "__main__":
    train()
