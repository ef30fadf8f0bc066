"""The ways in which people write a training loop. It prints the time of each batch that it learns.

Importing torch is slow, so given no style it forks a job for each one named on its input.
"""

import itertools
import os
import queue
import sys
import threading
import time

import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

STEP_SECONDS = float(sys.argv[2]) if len(sys.argv) > 2 else 0.02
BATCH, BATCHES = 4, 30


class Items(Dataset):
    def __init__(self, count=BATCH * BATCHES - 1):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return torch.ones(8)


class Stream(IterableDataset):
    def __iter__(self):
        for _ in range(BATCH * BATCHES):
            yield torch.ones(8)


class Wait(torch.autograd.Function):
    """Takes time as a GPU would, and leaves the cores to the tests."""

    @staticmethod
    def forward(context, x):
        time.sleep(STEP_SECONDS * 0.4)
        return x.clone()

    @staticmethod
    def backward(context, gradient):
        time.sleep(STEP_SECONDS * 0.6)
        return gradient


class Model(torch.nn.Linear):
    def forward(self, x):
        for _row in range(50):  # inner loop
            time.sleep(STEP_SECONDS / 500)
        return Wait.apply(super().forward(x)).mean()


def learn(batch):
    model(batch).backward()
    print(time.monotonic(), flush=True)


def update():
    optimizer.step()
    optimizer.zero_grad()


def forever(source):
    while True:
        yield from source


def counted():
    loader = DataLoader(Items(), BATCH, shuffle=True, num_workers=1, prefetch_factor=3)
    for _epoch in range(10**6):
        for _index, batch in enumerate(loader, 1):
            learn(batch)
            update()


def bar():
    from tqdm import tqdm

    while True:
        for batch in tqdm(DataLoader(Items(), BATCH), file=sys.stderr, leave=False):
            learn(batch)
            update()


def stream():
    while True:
        for batch in DataLoader(Stream(), BATCH):
            learn(batch)
            update()


def accumulating():
    batches, done = forever(DataLoader(Items(), BATCH)), 0
    while True:
        for _micro in range(1, 4):
            learn(next(batches))
        update()
        done += 1


def splitting():
    batches = forever(DataLoader(Items(), BATCH))
    for _step in range(10**9):
        for half in next(batches).chunk(2):
            model(half).backward()
        update()
        print(time.monotonic(), flush=True)


def sliced():
    data = torch.ones(BATCH * BATCHES, 8)
    for _epoch in itertools.count():
        for at in range(0, len(data), BATCH):
            learn(data[at : at + BATCH])
            update()


def cut_short():
    loader = DataLoader(Items(10**5), BATCH)
    while True:
        for index, batch in enumerate(loader):
            if index == BATCHES:
                break
            learn(batch)
            update()


def shared():
    loaders = {"fit": DataLoader(Items(), BATCH), "check": DataLoader(Items(400), 16)}
    for _epoch in itertools.count():
        for phase in loaders:
            for batch in loaders[phase]:
                if phase == "fit":
                    learn(batch)
                    update()
                else:
                    model(batch)


class Engine:
    def __init__(self, process):
        self.process, self.iteration = process, 0

    def run(self, loader):
        batches, done = iter(loader), 0
        while done < len(loader):
            batch = next(batches)
            done += 1
            self.iteration += 1
            self.process(batch)


def engines():
    """One loop trains and evaluates, on the same loader."""

    def step(batch):
        learn(batch)
        update()

    loader, trainer, evaluator = DataLoader(Items(), BATCH), Engine(step), Engine(model)
    for _epoch in range(1000):
        trainer.run(loader)
        evaluator.run(loader)


def fit(loader, first, end):
    for _epoch in range(first, end):
        for batch in loader:
            learn(batch)
            update()


def federated():
    while True:
        fit(DataLoader(Items(), BATCH), 0, 50)


def grouped():
    """The sampler forms the batches, and epochs count from 1."""
    groups = [list(range(BATCH))] * BATCHES
    fit(DataLoader(Items(), 1, sampler=groups), 1, 150)


def prefetching():
    ready = queue.Queue(2)

    def fill():
        for batch in DataLoader(Items(10**7), BATCH):
            ready.put(batch)

    threading.Thread(target=fill, daemon=True).start()
    while True:
        learn(ready.get())
        update()


def threaded():
    thread = threading.Thread(target=sliced)
    thread.start()
    thread.join()


class Repeated:
    def __init__(self, inner):
        self.inner = inner

    def __iter__(self):
        while True:
            yield from iter(self.inner)


class Persistent(DataLoader):
    """One iterator serves every epoch, as in ultralytics and timm."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        object.__setattr__(self, "batch_sampler", Repeated(self.batch_sampler))
        self.iterator = super().__iter__()

    def __iter__(self):
        for _ in range(BATCHES):
            yield next(self.iterator)


def resumed():
    loader = Persistent(Items(), BATCH)
    for _epoch in range(40, 90):
        for index, batch in enumerate(loader, 1):
            learn(batch)
            if index % 3 == 0:
                update()


def uncounted():
    plain = torch.optim.SGD(model.parameters(), 1e-3)
    while True:
        learn(torch.ones(8))
        plain.step()


class Worlds:
    def step(self, actions):
        time.sleep(0.002)
        return torch.ones(len(actions), 8)


def acting():
    """Each round makes 40 turns in 6 environments, and 8 updates."""
    worlds, seen = Worlds(), torch.ones(6, 8)
    for _round in range(10**6):
        for _turn in range(40):
            actions = seen.sum(1)
            seen = worlds.step(actions)
        for _minibatch in range(8):
            learn(seen)
            update()


def skipping():
    for index, batch in enumerate(DataLoader(Items(10**7), BATCH)):
        if index < 10**6:
            print(time.monotonic(), flush=True)
            time.sleep(0.03)
            continue
        learn(batch)
        update()


@torch.no_grad()
def validate():
    for batch in DataLoader(Items(4000), BATCH):
        model(batch)


def validating():
    for batch in DataLoader(Items(), BATCH):
        learn(batch)
        validate()


def hanging():
    for index, batch in enumerate(DataLoader(Items(), BATCH)):
        if index == 5:
            print("stuck", flush=True)
            threading.Event().wait()
        model(batch).backward()


def hanging_aside():
    def fit():
        for batch in DataLoader(Items(), BATCH):
            learn(batch)
            os.read(os.pipe()[0], 1)

    thread = threading.Thread(target=fit)
    thread.start()
    thread.join()


def next_style():
    """Returns in the child, whose output goes to a file named by its PID."""
    print("ready", flush=True)
    for line in sys.stdin:
        if child := os.fork():
            print(child, flush=True)
        else:
            os.dup2(os.open(str(os.getpid()), os.O_WRONLY | os.O_CREAT), 1)
            return line.strip()
    sys.exit()


if __name__ == "__main__":
    torch.set_num_threads(1)
    model = Model(8, 1)
    optimizer = torch.optim.AdamW(model.parameters())
    style = sys.argv[1] if len(sys.argv) > 1 else next_style()
    if style != "module":
        globals()[style]()
    loader = DataLoader(Items(), BATCH, drop_last=True, num_workers=1, persistent_workers=True)
    while True:
        for batch in loader:
            learn(batch)
            update()
