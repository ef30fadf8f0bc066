"""A small language model that trains on its own samples."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
torch.set_num_threads(1)
embed, lstm, head = (
    nn.Embedding(2000, 256),
    nn.LSTM(256, 256, batch_first=True),
    nn.Linear(256, 2000),
)
optimizer = torch.optim.SGD([*embed.parameters(), *lstm.parameters(), *head.parameters()], lr=0.01)


@torch.no_grad()
def continuation(length):
    token, state, tokens = torch.zeros(4, 1, dtype=torch.long), None, []
    for _ in range(length):
        hidden, state = lstm(embed(token), state)
        token = head(hidden[:, -1]).softmax(-1).multinomial(1)
        tokens.append(token)
    return torch.cat(tokens, 1)


for _ in range(10**9):
    text = continuation(1).expand(4, 24) if FIXED else continuation(120)[:, :24]
    loss = head(lstm(embed(text))[0]).log_softmax(-1).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
