"""Loads through torch's own fetcher, without importing torch: stages.py FETCH_PY HOW.

It stands still in one stage, and says so.
"""

import argparse
import runpy
import time


def stand_still(*_):
    print("ready", flush=True)
    time.sleep(600)


class Transform:
    def __call__(self, sample):
        return self.apply(sample)

    def apply(self, sample):
        return sample


class Flip(Transform):
    pass


class Warp(Transform):
    apply = stand_still


class CenterCrop(Transform):
    pass


class Chain:
    def __init__(self, *steps):
        self.transforms = list(steps)

    def __call__(self, sample):
        for index in range(len(self.transforms)):
            sample = self.transforms[index](sample)
        return sample


def apply_one(transform, sample):
    return transform(sample)


def apply_safely(transform, sample):
    return apply_one(transform, sample)


def apply_all(sample, transforms):
    for each in transforms:
        sample = apply_safely(each, sample)
    return sample


class Helped(Chain):
    def __call__(self, sample):
        return apply_all(sample, self.transforms)


def denoise(sample):
    stand_still()


class Items:
    def __init__(self, steps):
        self.steps = steps

    def __getitem__(self, sample):
        for step in self.steps:
            sample = step(sample)
        return sample

    def __iter__(self):
        return (self[index] for index in range(9))


def DataLoader(data, num_workers):
    fetchers = runpy.run_path(args.fetch)
    kind = "_IterableDatasetFetcher" if "stream" in args.how else "_MapDatasetFetcher"
    return fetchers[kind](data, True, stand_still, False)


parser = argparse.ArgumentParser()
parser.add_argument("fetch")
parser.add_argument("how")
parser.add_argument("-j", "--jobs", dest="workers", type=int, default=3)
args = parser.parse_args()
steps = {
    "nested": [Flip(), Chain(Flip(), Warp(), CenterCrop())],
    "function": [Flip(), denoise],
    "helped class": [Helped(Flip(), Warp(), CenterCrop())],
    "helped function": [Helped(denoise)],
    "stream": [denoise],
}.get(args.how, [Flip()])
val_data = Items([])
data = Items(steps)
DataLoader(data, num_workers=args.workers).fetch([0, 1])
