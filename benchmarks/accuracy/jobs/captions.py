"""A captioner whose second epoch forks its workers while a thread holds the vocabulary's lock."""

import sys
import threading
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Vocabulary:
    def __init__(self):
        self.lock = threading.Lock()
        self.ids = {f"word{i}": i for i in range(500)}

    def encode(self, words):
        with self.lock:
            return [self.ids[word] for word in words]

    def refresh(self):
        self.lock.acquire()
        time.sleep(0.5)  # Stands for reading the new words from a file.
        self.lock.release()


vocabulary = Vocabulary()


class Captions(Dataset):
    def __len__(self):
        return 640

    def __getitem__(self, i):
        return torch.tensor(vocabulary.encode([f"word{(i + k) % 500}" for k in range(32)]))


def main():
    torch.set_num_threads(1)
    start_method = "spawn" if "--fixed" in sys.argv else "fork"
    loader = DataLoader(
        Captions(), batch_size=16, num_workers=2, multiprocessing_context=start_method
    )
    model = nn.Sequential(nn.Embedding(500, 256), nn.Linear(256, 500))
    optimizer = torch.optim.Adam(model.parameters())
    while True:
        for tokens in loader:
            loss = nn.functional.cross_entropy(model(tokens[:, :-1]).mT, tokens[:, 1:])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        threading.Thread(target=vocabulary.refresh).start()


if __name__ == "__main__":
    main()
