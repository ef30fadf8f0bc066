"""Healthy: a prefetch thread feeds the trainer, and a pool of upload threads sleeps."""

import queue
import threading

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Prefetcher:
    def __init__(self, loader):
        self.ready = queue.Queue(maxsize=4)
        threading.Thread(target=self.fill, args=(loader,), daemon=True).start()

    def fill(self, loader):
        while True:
            for batch in loader:
                self.ready.put(batch)

    def next(self):
        return self.ready.get()


def main():
    torch.set_num_threads(1)
    uploads = queue.Queue()
    for _ in range(48):
        threading.Thread(target=uploads.get, daemon=True).start()
    crops = TensorDataset(torch.rand(800, 3, 32, 32), torch.rand(800, 3, 64, 64))
    prefetcher = Prefetcher(DataLoader(crops, batch_size=10, shuffle=True))
    espcn = nn.Sequential(
        nn.Conv2d(3, 96, 5, padding=2),
        nn.Tanh(),
        nn.Conv2d(96, 64, 3, padding=1),
        nn.Conv2d(64, 12, 3, padding=1),
        nn.PixelShuffle(2),
    )
    optimizer = torch.optim.Adam(espcn.parameters())
    for current_iter in range(10**9):
        low, high = prefetcher.next()
        loss = nn.functional.l1_loss(espcn(low), high)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if current_iter % 200 == 0:
            print(current_iter, loss.item())


if __name__ == "__main__":
    main()
