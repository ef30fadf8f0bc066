"""Photos that are decoded once, before training."""

import os

from PIL import Image
from torch.utils.data import Dataset


class Decoded(Dataset):
    def __init__(self, samples, transform=None):
        """`samples` are paths with their labels."""
        self.samples, self.transform = [], transform
        # Most files are links to a few. A copy for each would not fit in memory.
        images = {}
        for path, label in samples:
            file = os.stat(path).st_ino
            if file not in images:
                images[file] = Image.open(path).convert("RGB")
            self.samples.append((images[file], label))

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        image, label = self.samples[index]
        return self.transform(image), label
