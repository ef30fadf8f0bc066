"""One process on several simulated GPUs: replicas or, with --split, a pipeline."""

import sys

import torch
from simulated_gpu import DEVICES, Layer, OnDevice, allocate, broadcasting, launch
from torch.nn.parallel import comm

SPLIT = "--split" in sys.argv


def main():
    torch.set_num_threads(1)
    allocate()
    model = Layer(8, seconds=0.015, devices=[] if SPLIT else DEVICES)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    # torch's own Python code runs, down to the one call that needs CUDA.
    torch._C._broadcast_coalesced = broadcasting(5e7)
    for step in range(10**6):
        loss = model(torch.rand(4, 8)).square().mean()
        loss.backward()
        optimizer.step()
        if SPLIT:
            for device in DEVICES:
                launch(device, 0.02)
                OnDevice(loss).item()
        else:
            comm.broadcast_coalesced([], DEVICES)  # broadcast
        print(step, flush=True)


main()
