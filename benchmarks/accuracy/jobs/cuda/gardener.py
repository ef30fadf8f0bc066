"""A convolutional network that never reads a result, so its launch queue is always full."""

import torch
from networks import convnet
from sizing import DEVICE, large
from torch.nn import functional

model = convnet(large(256), 12, 100).to(DEVICE)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
for _step in range(10**8):
    images = torch.rand(large(64), 3, 192, 192, device=DEVICE)
    loss = functional.cross_entropy(
        model(images), torch.randint(100, (len(images),), device=DEVICE)
    )
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
