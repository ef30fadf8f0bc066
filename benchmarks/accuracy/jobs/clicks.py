"""A click model whose worker waits, with no timeout, on a feature server that fell silent."""

import contextlib
import socket
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset

ROW_BYTES = 64


class FeatureStream(IterableDataset):
    def __init__(self, connection):
        self.connection = connection
        if "--fixed" in sys.argv:
            connection.settimeout(1e-4)

    def __iter__(self):
        row = bytes(ROW_BYTES)
        while True:
            with contextlib.suppress(socket.timeout):
                row = self.connection.recv(ROW_BYTES)
            yield torch.tensor(list(row)) / 255


def fit(stream):
    model = nn.Sequential(nn.Linear(ROW_BYTES, 2048), nn.ReLU(), nn.Linear(2048, 1))
    optimizer = torch.optim.Adagrad(model.parameters())
    for i, rows in enumerate(DataLoader(stream, batch_size=20, num_workers=1)):
        loss = nn.functional.binary_cross_entropy_with_logits(model(rows), rows[:, :1].round())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if i % 1000 == 0:
            print(i, loss.item())


if __name__ == "__main__":
    torch.set_num_threads(1)
    server, client = socket.socketpair()
    server.sendall(bytes(1000 * ROW_BYTES))  # All that the server ever sends.
    fit(FeatureStream(client))
