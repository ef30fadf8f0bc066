"""A loop that keeps the simulated GPU busy, and waits for it only within Accelerate's loader."""

import torch
from accelerate import Accelerator
from simulated_gpu import Layer, Movable, allocate


def collate(rows):
    return Movable(torch.rand(len(rows), 8))


def main():
    torch.set_num_threads(1)
    allocate()
    accelerator, model = Accelerator(cpu=True), Layer(8, seconds=0.03)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    loader = torch.utils.data.DataLoader(range(10**6), batch_size=4, collate_fn=collate)
    for batch in accelerator.prepare(loader):
        accelerator.backward(model(batch).square().mean())
        optimizer.step()
        optimizer.zero_grad()


main()
