"""A trial of a sweep. It reports to a shared results file, whose lock another trial never frees."""

import fcntl
import subprocess
import sys

import torch
from torch import nn

RESULTS = "results.csv"


def report(trial, iteration, value):
    with open(RESULTS, "a") as table:
        fcntl.flock(table, fcntl.LOCK_EX)
        table.write(f"{trial},{iteration},{value}\n")


def objective(trial, lr):
    model = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=lr)
    x, y = torch.rand(512, 256), torch.rand(512, 1)
    for iteration in range(1, 10**9):
        loss = nn.functional.mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if iteration % 50 == 0:
            report(trial, iteration, loss.item())


if __name__ == "__main__":
    torch.set_num_threads(1)
    if "--fixed" not in sys.argv:
        subprocess.Popen(["flock", RESULTS, "sleep", "infinity"])  # The stale trial.
    objective(trial=7, lr=1e-3)
