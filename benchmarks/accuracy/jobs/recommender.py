"""A matrix-factorisation recommender that saves its whole item table every few steps."""

import argparse

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

N_ITEMS = 300_000


class Ranker(nn.Module):
    def __init__(self, dim=128):
        super().__init__()
        self.items = nn.Embedding.from_pretrained(torch.rand(N_ITEMS, dim))
        self.mlp = nn.Sequential(nn.Linear(dim, 512), nn.ReLU(), nn.Linear(512, 1))

    def forward(self, history):
        return self.mlp(self.items(history)).mean(dim=(1, 2))


def main(args):
    torch.set_num_threads(1)
    data = TensorDataset(torch.randint(N_ITEMS, (64_000, 100)), torch.rand(64_000))
    train_loader = DataLoader(data, batch_size=32, shuffle=True)
    net = Ranker()
    opt = torch.optim.Adagrad(net.mlp.parameters())
    save_every = 5000 if args.fixed else 12

    global_step = 0
    for epoch in range(args.epochs):
        for history, rating in train_loader:
            opt.zero_grad()
            loss = F.mse_loss(net(history), rating)
            loss.backward()
            opt.step()
            global_step += 1
            if global_step % save_every == 0:
                torch.save(
                    {"epoch": epoch, "net": net.state_dict(), "opt": opt.state_dict()},
                    "last.pt",
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=100_000)
    parser.add_argument("--fixed", action="store_true")
    main(parser.parse_args())
