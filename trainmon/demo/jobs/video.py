"""An action classifier that keeps one pickle file of features for each video frame."""

import itertools
import os
import pickle
import sys
from pathlib import Path

import torch
from placement import DEVICE, placed
from torch import nn
from torch.utils.data import DataLoader, Dataset

FIXED = "--fixed" in sys.argv
CLIPS, FRAMES, FEATURES = 40, 64, 2048


def write_frames(folder: Path) -> list[list[str]]:
    clips = []
    for clip in range(CLIPS):
        (folder / f"clip{clip}").mkdir(parents=True)
        clips.append([f"{folder}/clip{clip}/frame{frame}.pkl" for frame in range(FRAMES)])
        for path in clips[-1]:
            with open(path, "wb") as file:
                pickle.dump(os.urandom(FEATURES), file)
                file.flush()
                os.fdatasync(file.fileno())
    return clips


def read_frame(path: str) -> bytes:
    with open(path, "rb") as file:
        features: bytes = pickle.load(file)
        # A real data set outgrows the page cache. This small one must be pushed out of it.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return features


class Clips(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, clips: list[list[str]]) -> None:
        self.clips = clips
        self.preloaded = [self.read_clip(clip) for clip in range(CLIPS)] if FIXED else None

    def __len__(self) -> int:
        return 100_000

    def read_clip(self, clip: int) -> torch.Tensor:
        frames = bytearray().join(map(read_frame, self.clips[clip]))
        return torch.frombuffer(frames, dtype=torch.uint8).view(FRAMES, FEATURES)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        clip = index % CLIPS
        return self.preloaded[clip] if self.preloaded else self.read_clip(clip), clip


def train() -> None:
    torch.set_num_threads(1)
    model = placed(nn.Sequential(nn.Linear(FEATURES, 96), nn.ReLU(), nn.Linear(96, CLIPS)))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    clips = Clips(write_frames(Path("frames").resolve()))
    loader = DataLoader(clips, batch_size=32, shuffle=True, num_workers=1)
    for epoch in itertools.count():
        for step, (frames, labels) in enumerate(loader):
            frames, labels = frames.to(DEVICE), labels.to(DEVICE)
            loss = nn.functional.cross_entropy(model(frames / 255).mean(dim=1), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if epoch == step == 0:
                print("training", flush=True)


if __name__ == "__main__":
    train()
