"""An image classifier whose augmentation runs on full-size photos."""

import itertools
import sys

import numpy as np
import torch
from PIL import Image, ImageFilter
from placement import DEVICE, placed
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIXED = "--fixed" in sys.argv
PHOTO_SIZE, SMALL_SIZE, INPUT_SIZE = (1920, 1080), (192, 108), (64, 64)


def augment(photo: Image.Image) -> Image.Image:
    blurred = photo.filter(ImageFilter.GaussianBlur(radius=photo.width / 400))
    return blurred.resize(INPUT_SIZE, Image.Resampling.NEAREST)


class Photos(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self) -> None:
        self.photos = [Image.effect_noise(PHOTO_SIZE, 60).convert("RGB") for _ in range(2)]
        if FIXED:
            self.photos = [photo.resize(SMALL_SIZE) for photo in self.photos]

    def __len__(self) -> int:
        return 50_000

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        label = index % len(self.photos)
        pixels = np.array(augment(self.photos[label]))
        return torch.from_numpy(pixels).permute(2, 0, 1) / 255, label


def train() -> None:
    torch.set_num_threads(1)
    model = placed(
        nn.Sequential(
            nn.Conv2d(3, 64, 3),
            nn.ReLU(),
            nn.Conv2d(64, 96, 3),
            nn.ReLU(),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(96, 2),
        )
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = DataLoader(Photos(), batch_size=2, shuffle=True, num_workers=1)
    for epoch in itertools.count():
        for step, (images, labels) in enumerate(loader):
            loss = nn.functional.cross_entropy(model(images.to(DEVICE)), labels.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if epoch == step == 0:
                print("training", flush=True)


if __name__ == "__main__":
    train()
