"""Routes short support tickets, each padded to the longest length that the encoder allows."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

LIMIT = 128


class Router(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(500, 96)
        layer = nn.TransformerEncoderLayer(96, 4, 384, dropout=0.0, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.queues = nn.Linear(96, 12)

    def forward(self, input_ids, attention_mask):
        states = self.encoder(self.words(input_ids), src_key_padding_mask=attention_mask == 0)
        return self.queues(states[:, 0])


def collate(tickets):
    width = max(map(len, tickets)) if "--fixed" in sys.argv else LIMIT
    ids = torch.zeros(len(tickets), width, dtype=torch.long)
    for row, ticket in enumerate(tickets):
        ids[row, : len(ticket)] = ticket
    return {"input_ids": ids, "attention_mask": (ids != 0).long()}, ids[:, 0] % 12


def main():
    torch.set_num_threads(1)
    tickets = [torch.randint(1, 500, (24 + n % 13,)) for n in range(3200)]
    loader = DataLoader(tickets, batch_size=16, shuffle=True, collate_fn=collate)
    router = Router()
    sgd = torch.optim.SGD(router.parameters(), lr=1e-3)
    while True:
        for batch, queue in loader:
            loss = nn.functional.cross_entropy(router(**batch), queue)
            sgd.zero_grad()
            loss.backward()
            sgd.step()


if __name__ == "__main__":
    main()
