"""Generates the folders of JPEG files, once. Classifiers and detectors read the same ones."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.accuracy.environments import FOLDER

DATA = FOLDER / "data"
_SIZES = {"small": (128, 96), "medium": (640, 480), "large": (1600, 1200), "huge": (2800, 2100)}
_COUNTS = {"train": 2400, "val": 16}
_DISTINCT = 8


def create_missing() -> None:
    for name, size in _SIZES.items():
        if not (DATA / name).exists():
            unfinished = DATA / f"{name}.part"
            shutil.rmtree(unfinished, ignore_errors=True)
            _fill(unfinished, size)
            unfinished.rename(DATA / name)


def _fill(folder: Path, size: tuple[int, int]) -> None:
    """Most files are hard links, which saves the time to encode them."""
    generator = np.random.default_rng(0)
    originals: list[Path] = []
    for split, count in _COUNTS.items():
        for index in range(count):
            name = Path(split, "ab"[index % 2], str(index))
            image, label = folder / "images" / f"{name}.jpg", folder / "labels" / f"{name}.txt"
            for path in (image, label):
                path.parent.mkdir(parents=True, exist_ok=True)
            label.write_text(f"{index % 2} 0.5 0.5 0.4 0.4\n")
            if len(originals) < _DISTINCT:
                coarse = generator.integers(256, size=(size[1] // 8, size[0] // 8, 3), dtype="u1")
                Image.fromarray(coarse).resize(size).save(image, quality=90)
                originals.append(image)
            else:
                image.hardlink_to(originals[index % _DISTINCT])
