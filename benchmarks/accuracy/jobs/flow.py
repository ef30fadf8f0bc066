"""A normalising flow, with anomaly detection left on since a hunt for a NaN."""

import sys

import torch
from torch import nn

torch.autograd.set_detect_anomaly("--fixed" not in sys.argv)


class Coupling(nn.Module):
    def __init__(self, half, hidden):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(half, hidden), nn.Tanh(), nn.Linear(hidden, 2 * half))

    def forward(self, z):
        a, b = z.chunk(2, dim=1)
        log_scale, shift = self.net(a).chunk(2, dim=1)
        log_scale = torch.tanh(log_scale)
        return torch.cat([b * log_scale.exp() + shift, a], dim=1), log_scale.sum(1)


class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Coupling(64, 384) for _ in range(6))

    def forward(self, z):
        log_det = 0
        for layer in self.layers:
            z, term = layer(z)
            log_det = log_det + term
        return (0.5 * z.pow(2).sum(1) - log_det).mean()


def fit(n_iters=10**9):
    torch.set_num_threads(1)
    flow = Flow()
    optim = torch.optim.SGD(flow.parameters(), lr=1e-5)
    points = torch.randn(512, 128)
    for it in range(n_iters):
        nll = flow(points)
        optim.zero_grad()
        nll.backward()
        optim.step()
        if it % 500 == 0:
            print(it, nll.item())


if __name__ == "__main__":
    fit()
