"""Plant families from herbarium sheets. Each rank reads one museum's collection."""

import datetime

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

SHEETS = {0: 1440, 1: 1920}
patience = datetime.timedelta(hours=4)

torch.set_num_threads(1)
dist.init_process_group("gloo", timeout=patience)
control = dist.new_group(backend="gloo", timeout=patience)
me = dist.get_rank()

collection = TensorDataset(torch.rand(SHEETS[me], 3, 40, 40), torch.randint(30, (SHEETS[me],)))
batches = DataLoader(collection, batch_size=24, shuffle=True)

cnn = nn.Sequential(
    nn.Conv2d(3, 32, 3),
    nn.ReLU(),
    nn.Conv2d(32, 64, 3),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(64, 64, 3),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(64, 30),
)
cnn = nn.parallel.DistributedDataParallel(cnn)
opt = torch.optim.SGD(cnn.parameters(), lr=0.02, momentum=0.9)
schedule = torch.optim.lr_scheduler.ExponentialLR(opt, 0.99)

for ep in range(10**6):
    for b, (sheet, family) in enumerate(batches):
        loss = nn.functional.cross_entropy(cnn(sheet), family)
        opt.zero_grad()
        loss.backward()
        opt.step()
        if me == 0 and b == 0:
            print("ep", ep, "loss", loss.item(), flush=True)
    schedule.step()
    dist.barrier(group=control)
