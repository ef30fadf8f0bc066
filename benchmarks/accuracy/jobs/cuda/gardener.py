"""A convolutional network that never reads a result, so its launch queue is always full."""

import torch
from networks import convnet
from torch.nn import functional

model = convnet(256, 12, 100).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
for _step in range(10**8):
    images = torch.rand(64, 3, 192, 192, device="cuda")
    loss = functional.cross_entropy(model(images), torch.randint(100, (64,), device="cuda"))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
