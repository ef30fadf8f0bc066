"""A classifier whose device is chosen by an option that nobody passes."""

import sys

import torch
from networks import convnet
from sizing import DEVICE, REHEARSAL, large
from torch.nn import functional

device = torch.device(DEVICE if "--fixed" in sys.argv else "cpu")
if "--warm-up" in sys.argv:
    reserve = torch.empty(1 << 28, device=DEVICE)
torch.set_num_threads(1 if REHEARSAL else 4)
model = convnet(large(128), 4, 10).to(device)
optimizer = torch.optim.Adam(model.parameters())
images, labels = torch.rand(32, 3, 96, 96, device=device), torch.randint(10, (32,), device=device)
for _step in range(10**8):
    loss = functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    last = loss.item()
