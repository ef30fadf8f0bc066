"""A DDP job on gloo. Its arguments are its habits, and files in its folder change them as it runs.

Each rank prints its number, its PID and those of its workers after its second step, in whose
forward DDP has a collective of its own. From then on, ranks wait for each other in backward alone.
"""

import os
import socket
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

habits = sys.argv[1:]


def fetch_labels():
    time.sleep(0.1)  # slow


def train(rank, world, address=None):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", address, rank=rank, world_size=world)
    aside = dist.new_group()
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512))
    loader = torch.utils.data.DataLoader(range(10**7), 64, num_workers=int("workers" in habits))
    for step, _ in enumerate(loader):
        if rank == world - 1 and "slow" in habits:
            fetch_labels()
        if rank == world - 1 and Path("branch").exists():
            dist.barrier(aside)  # branch
        if rank == world - 1 and Path("fail").exists():
            raise ValueError("A bad batch")  # fail
        model(torch.randn(512, 512)).square().mean().backward()  # backward
        if step == 1:
            pids = (os.getpid(), *(each.pid for each in mp.active_children()))
            os.write(1, f"{' '.join(map(str, (rank, *pids)))}\n".encode())


if __name__ == "__main__":
    if "spawn" in habits:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        mp.spawn(train, (2, f"tcp://127.0.0.1:{port}"), nprocs=2)
    elif "RANK" in os.environ:
        train(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    else:
        train(int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"]))
