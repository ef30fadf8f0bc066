"""A classifier whose two workers decode full-size JPEGs."""

import io
import sys

import numpy as np
import torch
from networks import convnet
from PIL import Image
from sizing import DEVICE, agreed, fitted, large, seconds_of, try_backward
from torch.nn import functional

FIXED = "--fixed" in sys.argv
SIDE = 128


class Flowers(torch.utils.data.Dataset):
    def __init__(self):
        self.file = io.BytesIO()
        Image.effect_noise((800, 600), 40).convert("RGB").save(self.file, "JPEG")
        self.cached = self.decode() if FIXED else None

    def __len__(self):
        return 640_000

    def decode(self):
        photo = Image.open(self.file).convert("RGB").resize((SIDE, SIDE), Image.Resampling.NEAREST)
        return torch.from_numpy(np.array(photo)).permute(2, 0, 1)

    def __getitem__(self, index):
        return self.cached if FIXED else self.decode(), index % 10


def count_blocks():
    """The GPU needs a third of the time that two workers take for a batch."""
    block = convnet(large(512), 1, 10).to(DEVICE)[:2]
    images = torch.rand(32, 3, SIDE, SIDE, device=DEVICE)

    def step(blocks):
        features = block[0](images)
        for _ in range(blocks):
            features = block[1](features)
        try_backward(features.mean())

    return fitted(step, 16 * seconds_of(Flowers().decode) / 3, 4)


model = convnet(large(512), agreed("blocks", count_blocks), 10).to(DEVICE)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
loader = torch.utils.data.DataLoader(Flowers(), batch_size=32, num_workers=2, pin_memory=True)
for epoch in range(100):
    total = 0.0
    for images, labels in loader:
        images = images.to(DEVICE, non_blocking=True) / 255
        loss = functional.cross_entropy(model(images), labels.to(DEVICE, non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    print(epoch, total)
