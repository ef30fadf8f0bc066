"""A plain loop on the simulated GPU, with the habits that its arguments name.

`--fixed` drops the first of them.
"""

import sys
import time

import torch
from simulated_gpu import Layer, OnDevice, OnHost, allocate, hide, raise_xid, start_cuda

HABITS = set(sys.argv[1 + ("--fixed" in sys.argv) :])
GB = 1 << 30
NOISE = torch.rand(300_000)
SORTED = NOISE.clone(), NOISE.long()
WEIGHTS = list(range(1_600_000 * ("saving" in HABITS)))


class Tiles(torch.utils.data.Dataset):
    def __len__(self):
        return 10**6

    def __getitem__(self, index):
        if "starved" in HABITS:
            torch.sort(NOISE, out=SORTED)  # preparation
        return torch.rand(8)


def build():
    if "on_cpu" in HABITS:
        return torch.nn.Sequential(torch.nn.Linear(8, 2048), torch.nn.Linear(2048, 2048))
    if "tiny_kernels" in HABITS:
        return torch.nn.Sequential(*(Layer(8, seconds=1e-5) for _ in range(200)))
    return torch.nn.Sequential(*(Layer(8, seconds=0.004) for _ in range(4)))


def main():
    torch.set_num_threads(1)
    if "never_opened" not in HABITS:
        allocate(int(39.2 * GB) if "full" in HABITS else 36 * GB if "large" in HABITS else 6 * GB)
    start_cuda()
    if "contained" in HABITS:
        hide()
    model = build()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    loader = torch.utils.data.DataLoader(Tiles(), batch_size=4, num_workers=1)
    sizes = {"huge_batches": 5e9, "big_batches": 1e9, "large_batches": 2e8}
    size = next((sizes[each] for each in HABITS & sizes.keys()), 1e6)
    scans = OnHost(size, pinned="pageable" not in HABITS)
    for step, batch in enumerate(loader):
        if "copy" in HABITS:
            scans.cuda()  # copy
        loss = model(batch).square().mean()  # model
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if "dozing" in HABITS:  # Beside another job, spinning would take a core from it.
            time.sleep(0.085)
        if "sync" in HABITS:
            OnDevice(loss).item()  # sync
        if "host_work" in HABITS:
            torch.sort(NOISE, out=SORTED)
        if "pausing" in HABITS:
            time.sleep(0.15)  # pause
        if "silent" in HABITS and step > 3:
            time.sleep(10**6)
        if "saving" in HABITS and step % 16 == 15:
            torch.save(WEIGHTS, "/dev/null")  # checkpoint
        if "leaking" in HABITS:
            allocate(8 << 20)
        if "ecc_errors" in HABITS and step % 50 == 49:
            raise_xid(48)
        print(step, flush=True)


main()
