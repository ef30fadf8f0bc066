"""A surrogate for the heat equation that draws its solution to a file every few iterations."""

import sys

import matplotlib.pyplot as plt
import torch
from torch import nn

torch.set_num_threads(1)
plt.switch_backend("agg")
draw_every = 20_000 if "--fixed" in sys.argv else 25

grid = torch.cartesian_prod(torch.linspace(0, 1, 64), torch.linspace(0, 1, 64))
exact = torch.exp(-grid[:, :1]) * torch.sin(torch.pi * grid[:, 1:])
u = nn.Sequential(nn.Linear(2, 192), nn.Tanh(), nn.Linear(192, 192), nn.Tanh(), nn.Linear(192, 1))
solver = torch.optim.Adam(u.parameters())
figure, axes = plt.subplots(2, 3, figsize=(12, 8), layout="constrained")
panels = [ax.imshow(exact.view(64, 64)) for ax in axes.flat]


def show(field):
    for panel in panels:
        panel.set_data(field.view(64, 64))
    figure.savefig("progress.png", dpi=110)


for k in range(1, 10**9):
    solution = u(grid)
    residual = nn.functional.mse_loss(solution, exact)
    solver.zero_grad()
    residual.backward()
    solver.step()
    if k % draw_every == 0:
        show(solution.detach())
