"""A wide network on a handful of tissue samples at a time, with Adam as it comes."""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def main():
    torch.set_num_threads(1)
    tissues = TensorDataset(torch.randn(800, 6000), torch.randint(5, (800,)))
    loader = DataLoader(tissues, batch_size=8, shuffle=True)
    net = nn.Sequential(nn.Linear(6000, 1024), nn.Tanh(), nn.Linear(1024, 5))
    adam = torch.optim.Adam(net.parameters(), lr=1e-5, fused="--fixed" in sys.argv or None)
    while True:
        for levels, tumour in loader:
            loss = nn.functional.cross_entropy(net(levels), tumour)
            adam.zero_grad()
            loss.backward()
            adam.step()


if __name__ == "__main__":
    main()
