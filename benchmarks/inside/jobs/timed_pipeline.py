"""A job that times its own stages of loading: timed_pipeline.py LIBRARY --workers N.

After each batch it prints the totals so far, in seconds, as JSON.
"""

import argparse
import json
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFile, ImageFilter
from torch.utils.data._utils.fetch import _MapDatasetFetcher

SIDE, FILES = 96, 2000
totals, beneath = Counter(), [0.0]


@contextmanager
def timer(name):
    """Time within another timer is not counted twice."""
    beneath.append(0.0)
    start = time.perf_counter()
    yield
    took = time.perf_counter() - start
    totals[name] += took - beneath.pop()
    beneath[-1] += took


def timed(transform):
    """A subclass of the same name, so that the list of transforms stays as it was."""
    base = type(transform)

    def __call__(self, *args, **kwargs):
        with timer(base.__name__):
            return base.__call__(self, *args, **kwargs)

    transform.__class__ = type(base.__name__, (base,), {"__call__": __call__})
    return transform


def time_the_libraries():
    _MapDatasetFetcher.fetch = timer("other")(_MapDatasetFetcher.fetch)
    Image.open = timer("read")(Image.open)
    ImageFile.ImageFile.load = timer("decode")(ImageFile.ImageFile.load)
    ImageFile.ImageFile.convert = timer("decode")(Image.Image.convert)


def collate(samples):
    with timer("collate"):
        batch = torch.utils.data.default_collate(samples)
    totals["samples"] += len(samples)
    print(json.dumps(totals), flush=True)
    return batch


@timer("blur")
def blur(photo):
    return photo.filter(ImageFilter.BoxBlur(2))


class Sharpen:
    def __call__(self, photo):
        return ImageEnhance.Contrast(photo).enhance(1.2)


@timer("shrink")
def shrink(photo):
    return torch.from_numpy(np.array(photo.resize((SIDE, SIDE)))).permute(2, 0, 1) / 255


class Photos(torch.utils.data.Dataset):
    def __init__(self, steps):
        self.steps = steps

    def __len__(self):
        return FILES

    def __getitem__(self, index):
        sample = Image.open(f"photos/a/{index}.jpg").convert("RGB")
        for step in self.steps:
            sample = step(sample)
        return sample, 0


def own():
    return Photos([blur, timed(Sharpen()), shrink])


def torchvision_v1():
    from torchvision import datasets, transforms

    steps = [
        transforms.ColorJitter(0.4, 0.4),
        transforms.Resize((SIDE, SIDE)),
        transforms.ToTensor(),
    ]
    return datasets.ImageFolder("photos", transforms.Compose(list(map(timed, steps))))


def torchvision_v2():
    from torchvision.transforms import v2

    steps = [
        v2.ToImage(),
        v2.RandomAutocontrast(1),
        v2.Resize((SIDE, SIDE)),
        v2.ToDtype(torch.float),
    ]
    return Photos([v2.Compose(list(map(timed, steps)))])


def albumentations():
    import albumentations as alb
    import cv2

    cv2.setNumThreads(0)
    steps = [alb.MedianBlur((5, 5), p=1), alb.Rotate(p=1), alb.Resize(SIDE, SIDE)]
    pipeline = alb.Compose(list(map(timed, steps)))

    def augment(photo):
        with timer("augment"):
            pixels = np.asarray(photo)
        return torch.from_numpy(pipeline(image=pixels)["image"]).permute(2, 0, 1) / 255

    return Photos([augment])


def timm():
    from timm.data import ImageDataset, create_transform

    pipeline = create_transform(4 * SIDE, is_training=True, auto_augment="rand-m9-mstd0.5")
    pipeline.transforms = list(map(timed, pipeline.transforms))
    return ImageDataset("photos", transform=pipeline)


def hugging_face():
    import datasets
    from torchvision import transforms

    steps = [transforms.ColorJitter(0.4), transforms.Resize((SIDE, SIDE)), transforms.ToTensor()]
    pipeline = transforms.Compose(list(map(timed, steps)))
    rows = datasets.Dataset.from_dict({"image": [f"photos/a/{n}.jpg" for n in range(FILES)]})
    rows = rows.cast_column("image", datasets.Image())
    return rows.with_transform(lambda batch: {"img": [pipeline(each) for each in batch["image"]]})


LIBRARIES = (own, torchvision_v1, torchvision_v2, albumentations, timm, hugging_face)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("library")
    parser.add_argument("-j", "--workers", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    folder = Path("photos/a")
    if not folder.exists():
        folder.mkdir(parents=True)
        Image.effect_noise((1280, 720), 40).convert("RGB").save(folder / "0.jpg")
        for number in range(1, FILES):
            (folder / f"{number}.jpg").hardlink_to(folder / "0.jpg")
    time_the_libraries()
    data = next(each for each in LIBRARIES if each.__name__ == args.library)()
    loader = torch.utils.data.DataLoader(data, 4, num_workers=args.workers, collate_fn=collate)
    model = torch.nn.Conv2d(3, 16, 5, stride=2)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)
    while True:
        for batch in loader:
            optimizer.zero_grad()
            model(batch["img"] if isinstance(batch, dict) else batch[0]).mean().backward()
            optimizer.step()


if __name__ == "__main__":
    main()
