"""A long job that keeps what its arguments name from every step: its `labels`, its `graph`."""

import resource
import sys
import time

import torch
from torch import nn

KEEPS = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
torch.set_num_threads(1)
model = nn.Sequential(*(layer for _ in range(100) for layer in (nn.Linear(16, 16), nn.Tanh())))
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
data = torch.utils.data.TensorDataset(torch.randn(400_000, 16), torch.randint(16, (400_000,)))
loader = torch.utils.data.DataLoader(data, 4, num_workers=int("labels" in KEEPS))
labels, predictions = [], []
for step, (inputs, targets) in enumerate(loader):
    began = time.monotonic()
    output = model(inputs)
    loss = nn.functional.cross_entropy(output, targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if "labels" in KEEPS and len(labels) < 900:
        labels.append(targets)
    if "graph" in KEEPS:
        predictions.append(output)  # keeps
    if step == 0:
        print("training", flush=True)
    # The same pace on any host, so that what is kept grows evenly.
    time.sleep(max(0.0, began + 0.08 - time.monotonic()))
