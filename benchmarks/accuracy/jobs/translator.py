"""A translation model with a thread that scores its samples by edit distance, without pause."""

import multiprocessing
import random
import sys
import threading

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def edit_distance(hypothesis, reference):
    row = list(range(len(reference) + 1))
    for word in hypothesis:
        above, row = row, [row[0] + 1]
        for j, target in enumerate(reference):
            row.append(min(above[j + 1] + 1, row[j] + 1, above[j] + (word != target)))
    return row[-1]


def score_forever():
    reference = random.choices(range(50), k=400)
    while True:
        edit_distance(random.choices(range(50), k=400), reference)


def train_epoch(model, pairs, optimizer, criterion):
    for source, target in pairs:
        optimizer.zero_grad()
        loss = criterion(model(source).flatten(0, 1), target.flatten())
        loss.backward()
        optimizer.step()


if __name__ == "__main__":
    torch.set_num_threads(1)
    Scorer = multiprocessing.Process if "--fixed" in sys.argv else threading.Thread
    Scorer(target=score_forever, daemon=True).start()
    corpus = TensorDataset(torch.randint(2000, (4000, 256)), torch.randint(2000, (4000, 256)))
    pairs = DataLoader(corpus, batch_size=4)
    model = nn.Sequential(nn.Embedding(2000, 512), nn.Linear(512, 2000))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    while True:
        train_epoch(model, pairs, optimizer, nn.CrossEntropyLoss())
