"""A plain loop on the GPU, in the variant that its argument names."""

import sys
import time

import torch
from simulated_gpu import Layer, OnDevice, create_context

VARIANT = sys.argv[1]


class Tiles(torch.utils.data.Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        if VARIANT == "starved":
            torch.rand(700_000).sort()  # preparation
        return torch.rand(8)


def build():
    if VARIANT in ("on_cpu", "never_opened"):
        return torch.nn.Sequential(torch.nn.Linear(8, 2048), torch.nn.Linear(2048, 2048))
    if VARIANT == "tiny_kernels":
        return torch.nn.Sequential(*(Layer(8, seconds=3e-6) for _ in range(200)))
    return torch.nn.Sequential(*(Layer(8, seconds=0.004) for _ in range(4)))


def main():
    torch.set_num_threads(1)
    if VARIANT != "never_opened":
        create_context()
    model = build()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    loader = torch.utils.data.DataLoader(Tiles(), batch_size=4, num_workers=1)
    for step, batch in enumerate(loader):
        loss = model(batch).square().mean()  # model
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if VARIANT in ("costly_sync", "harmless_sync", "starved"):
            OnDevice(loss).item()  # sync
        if VARIANT in ("costly_sync", "overlapped"):
            torch.rand(300_000).sort()
        if VARIANT == "pausing":
            time.sleep(0.15)  # pause
        print(step, flush=True)


main()
