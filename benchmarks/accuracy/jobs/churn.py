"""A churn model that is tested after each of its short epochs, and collects garbage in between."""

import gc
import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

FIXED = "--fixed" in sys.argv


def train(model, loader, optimizer):
    model.train()
    for index, (customers, left) in enumerate(loader):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(customers), left).backward()
        optimizer.step()
        if not FIXED and index % 5 == 0:
            gc.collect()


def test(model, loader):
    model.eval()
    with torch.inference_mode():
        return sum((model(x).argmax(1) == y).sum().item() for x, y in loader) / len(loader.dataset)


def main():
    torch.set_num_threads(1)
    rows = TensorDataset(torch.rand(9_600, 100), torch.randint(2, (9_600,)))
    train_loader = DataLoader(torch.utils.data.Subset(rows, range(1920)), batch_size=128)
    test_loader = DataLoader(rows, batch_size=512)
    model = nn.Sequential(
        nn.Linear(100, 1792), nn.ReLU(), nn.Linear(1792, 1792), nn.ReLU(), nn.Linear(1792, 2)
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for epoch in range(1, 10**6):
        train(model, train_loader, optimizer)
        if not FIXED or epoch % 100 == 0:
            print(epoch, test(model, test_loader))


if __name__ == "__main__":
    main()
