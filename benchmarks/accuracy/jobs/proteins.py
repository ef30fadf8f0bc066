"""Labels each residue of proteins whose lengths have a long tail, in random batches."""

import random
import sys

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

GAP, BATCH = 20, 16


class Folder(nn.Module):
    def __init__(self):
        super().__init__()
        self.residues = nn.Embedding(GAP + 1, 96)
        self.windows = nn.Sequential(
            nn.Conv1d(96, 192, 5, padding=2), nn.ReLU(), nn.Conv1d(192, 3, 5, padding=2)
        )

    def forward(self, chains):
        return self.windows(self.residues(chains).transpose(1, 2))


def collate(chains):
    return pad_sequence(chains, batch_first=True, padding_value=GAP)


def main():
    torch.set_num_threads(1)
    random.seed(1)
    lengths = [min(500, int(30 * random.paretovariate(1.1))) for _ in range(3200)]
    if "--fixed" in sys.argv:
        lengths.sort()
    chains = [torch.randint(GAP, (length,)) for length in lengths]
    batches = [range(start, start + BATCH) for start in range(0, len(chains), BATCH)]
    random.shuffle(batches)
    loader = DataLoader(chains, batch_sampler=batches, collate_fn=collate)
    folder = Folder()
    sgd = torch.optim.SGD(folder.parameters(), lr=1e-3)
    while True:
        for batch in loader:
            loss = nn.functional.cross_entropy(folder(batch), batch % 3)
            sgd.zero_grad()
            loss.backward()
            sgd.step()


if __name__ == "__main__":
    main()
