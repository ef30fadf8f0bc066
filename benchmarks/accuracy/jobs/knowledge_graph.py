"""Embeds a graph's entities. AdamW goes over the whole table for each small batch of edges."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

ENTITIES = 40_000


class Translations(nn.Module):
    def __init__(self):
        super().__init__()
        self.entities, self.relations = nn.Embedding(ENTITIES, 128), nn.Embedding(50, 128)

    def forward(self, pairs, relation):
        head, tail = self.entities(pairs).unbind(1)
        return (head + self.relations(relation) - tail).norm(dim=1)


def main():
    torch.set_num_threads(1)
    edges = TensorDataset(torch.randint(ENTITIES, (12_800, 2)), torch.randint(50, (12_800,)))
    loader = DataLoader(edges, batch_size=64, shuffle=True)
    model = Translations()
    implementation = {"fused": True} if "--fixed" in sys.argv else {"foreach": True}
    adamw = torch.optim.AdamW(model.parameters(), lr=1e-3, **implementation)
    while True:
        for pairs, relation in loader:
            loss = model(pairs, relation).mean()
            adamw.zero_grad()
            loss.backward()
            adamw.step()


if __name__ == "__main__":
    main()
