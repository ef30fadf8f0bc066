"""Ranks on the simulated GPUs, whose all-reduce spins as NCCL's does. Arguments are its habits."""

import os
import sys
import time

import torch
import torch.distributed as dist

RANK, WORLD = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
habits = sys.argv[2:-1] if "--fixed" in sys.argv else sys.argv[1:]
FIRST_CARD = 3 if "across_sockets" in habits else 0
os.environ["SIM_DEVICES"] = str(FIRST_CARD + RANK)

import simulated_gpu as gpu  # noqa: E402

odd = RANK == WORLD - 1


def read_labels():
    time.sleep(0.06)  # labels


def train():
    torch.set_num_threads(1)
    dist.init_process_group("gloo")
    gpu.allocate()
    longer = 0.04 if "longer" in habits else 0.023 if "somewhat_longer" in habits else 0.015
    model = gpu.Layer(8, longer if odd else 0.015)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    exchange = 0.15 if FIRST_CARD else 0.07 if "large_gradients" in habits else 0.002
    gradients = gpu.AllReduce(WORLD, exchange, FIRST_CARD)
    for step in range(10**6):
        if odd and "pausing" in habits:
            read_labels()
        loss = model(torch.randn(4, 8)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step == 12 and "deadlock" in habits:
            gradients = gpu.AllReduce(WORLD + 1, 0.002)
        if step == 12 and odd and "branch" in habits:
            gpu.AllReduce(WORLD + 1, 0.002).item()  # branch
        gradients.item()  # sync
        if not step:
            print("training", flush=True)


train()
