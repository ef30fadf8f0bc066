"""Deep hedging of a call option on three processes, which average gradients themselves."""

import gc
import socket
import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch import nn

WORLD = 3
PATHS, DAYS = 256, 30


def average_gradients(params):
    flat = torch.cat([p.grad.flatten() for p in params])
    dist.all_reduce(flat)
    for p, piece in zip(params, flat.split([p.numel() for p in params]), strict=True):
        p.grad.copy_(piece.view_as(p) / WORLD)


def worker(rank, port, tidy):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=WORLD)
    torch.manual_seed(0)
    policy = nn.Sequential(
        nn.Linear(2, 160), nn.SiLU(), nn.Linear(160, 160), nn.SiLU(), nn.Linear(160, 1)
    )
    params = list(policy.parameters())
    adam = torch.optim.Adam(params, lr=1e-3)
    torch.manual_seed(100 + rank)
    time_left = torch.linspace(1, 0, DAYS).expand(PATHS, DAYS)
    for n in range(10**9):
        spot = (0.02 * torch.randn(PATHS, DAYS + 1)).cumsum(1).exp()
        delta = policy(torch.stack([spot[:, :-1], time_left], -1)).squeeze(-1)
        pnl = (delta * spot.diff()).sum(1) - (spot[:, -1] - 1).relu()
        loss = pnl.var()
        adam.zero_grad()
        loss.backward()
        average_gradients(params)
        adam.step()
        if tidy and rank == WORLD - 1:
            gc.collect()  # this one ran out of memory once
        if rank == 0 and n % 500 == 0:
            print("iter", n, "variance", loss.item(), flush=True)


if __name__ == "__main__":
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        free_port = probe.getsockname()[1]
    mp.spawn(worker, args=(free_port, "--fixed" not in sys.argv), nprocs=WORLD)
