"""A job that mostly sleeps, as one does that waits for its GPU, so that many fit on two cores.

Its argument names a habit: none, starved, saving or hanging. It needs the simulated GPU.
"""

import ctypes
import functools
import itertools
import sys
import threading
import time
import types

import torch
from simulated_gpu import Layer, allocate, start_cuda

HABIT = sys.argv[1]
KERNELS = {"none": 0.24, "starved": 0.009, "saving": 0.12, "hanging": 0.06}[HABIT]
"""Seconds a step."""
result = types.SimpleNamespace(
    item=functools.partial(ctypes.CDLL(None).usleep, int(0.97e6 * KERNELS))
)


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 40_000

    def __getitem__(self, index):
        if HABIT == "starved":
            time.sleep(0.07)  # fetch
        return torch.rand(8)


class SlowDisk:
    def write(self, data):
        time.sleep(0.1)

    def flush(self):
        pass


def main():
    torch.set_num_threads(1)
    allocate()
    start_cuda()
    model = Layer(8, seconds=KERNELS / 3)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    loader = torch.utils.data.DataLoader(Images(), batch_size=4, num_workers=1)
    steps = itertools.count(1)
    for _epoch in range(5):
        for batch in loader:
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            result.item()
            if (step := next(steps)) == 3:
                print("ready", flush=True)
            if HABIT == "saving" and step % 10 == 0:
                torch.save(model.state_dict(), SlowDisk())  # save
            if HABIT == "hanging" and step == 3:
                threading.Event().wait()  # hang


main()
