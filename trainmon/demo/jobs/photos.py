"""An image classifier whose augmentation runs on full-size photos."""

import itertools
import random
import sys
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter
from placement import DEVICE, placed
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIXED = "--fixed" in sys.argv
PHOTO_SIZE, INPUT_SIZE = (1920, 1080), (64, 64)


class GaussianBlur:
    def __call__(self, photo: Image.Image) -> Image.Image:
        return photo.filter(ImageFilter.GaussianBlur(radius=photo.width / 400))


class Brightness:
    def __call__(self, photo: Image.Image) -> Image.Image:
        return ImageEnhance.Brightness(photo).enhance(random.uniform(0.8, 1.2))


class Resize:
    def __call__(self, photo: Image.Image) -> Image.Image:
        return photo.resize(INPUT_SIZE, Image.Resampling.BILINEAR, reducing_gap=1.0)


class Compose:
    def __init__(self, *transforms: Callable[[Image.Image], Image.Image]) -> None:
        self.transforms = transforms

    def __call__(self, photo: Image.Image) -> Image.Image:
        for transform in self.transforms:
            photo = transform(photo)
        return photo


class Photos(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self) -> None:
        self.photos = [Image.effect_noise(PHOTO_SIZE, 60).convert("RGB") for _ in range(2)]
        costly, resize = (GaussianBlur(), Brightness()), Resize()
        self.augment = Compose(resize, *costly) if FIXED else Compose(*costly, resize)

    def __len__(self) -> int:
        return 50_000

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        label = index % len(self.photos)
        pixels = np.array(self.augment(self.photos[label]))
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
