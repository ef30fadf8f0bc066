"""A segmentation net that is scored on its whole held-out set every 15 iterations."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

EVAL_INTERVAL = 3000 if "--fixed" in sys.argv else 15


def make_split(n):
    return TensorDataset(torch.rand(n, 3, 48, 48), torch.randint(5, (n, 48, 48)))


@torch.no_grad()
def evaluate(model, loader):
    model.eval()
    correct = 0.0
    for image, mask in loader:
        prediction = model(image).argmax(1)
        correct += (prediction == mask).float().mean().item()
    model.train()
    return correct / len(loader)


def run():
    torch.set_num_threads(1)
    train_dl = DataLoader(make_split(2400), batch_size=8, shuffle=True)
    val_dl = DataLoader(make_split(300), batch_size=20)
    model = nn.Sequential(
        nn.Conv2d(3, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 32, 3, padding=1),
        nn.ReLU(),
        nn.Conv2d(32, 5, 1),
    )
    criterion = nn.CrossEntropyLoss()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    while True:
        for i, (image, mask) in enumerate(train_dl, start=1):
            loss = criterion(model(image), mask)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if i % EVAL_INTERVAL == 0:
                print(f"iter {i}: pixel accuracy {evaluate(model, val_dl):.3f}")


if __name__ == "__main__":
    run()
