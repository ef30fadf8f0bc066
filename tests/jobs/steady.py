"""A healthy job of any shape, for measuring cost. It keeps its count of steps in a shared file."""

import argparse
import contextlib
import ctypes
import mmap
import os
import struct
import threading
import time
import warnings

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int, default=4)
parser.add_argument("--threads", type=int, default=1, help="that compute; 0 for one a core")
parser.add_argument("--idle-threads", type=int, default=0, help="native ones")
parser.add_argument("--python-threads", type=int, default=0, help="idle ones")
parser.add_argument("--depth", type=int, default=0, help="frames above the model")
parser.add_argument("--save-for", type=float, default=0, help="seconds, after 2 s of steps")
parser.add_argument("--traceml", action="store_true")
options = parser.parse_args()


class Noise(torch.utils.data.Dataset):
    def __len__(self):
        return 1_600_000

    def __getitem__(self, index):
        return torch.rand(3, 32, 32), index % 10


class SlowToPickle:
    def __reduce__(self):
        time.sleep(options.save_for)
        return list, ()


def save():
    began = time.clock_gettime(time.CLOCK_BOOTTIME)
    torch.save(SlowToPickle(), os.devnull)
    print("saved", began, time.clock_gettime(time.CLOCK_BOOTTIME), flush=True)
    return time.monotonic()


def nested(depth, images):
    return nested(depth - 1, images) if depth else model(images)


def train(steps):
    loader = torch.utils.data.DataLoader(Noise(), batch_size=16, num_workers=options.workers)
    saved = time.monotonic()
    for step, (images, labels) in enumerate(loader):
        with traceml.trace_step(model) if options.traceml else contextlib.nullcontext():
            nn.functional.cross_entropy(nested(options.depth, images), labels).backward()
            optimizer.step()
            optimizer.zero_grad()
        struct.pack_into("qdq", steps, 0, step, time.monotonic(), os.getpid())
        if step == 0:
            print("training", flush=True)
        if options.save_for and time.monotonic() > saved + 2:
            saved = save()


warnings.simplefilter("ignore")  # More workers than cores.
torch.set_num_threads(options.threads or len(os.sched_getaffinity(0)))
if options.traceml:
    import traceml_ai as traceml

    traceml.init(mode="auto")
libc = ctypes.CDLL(None)
for _ in range(options.idle_threads):
    libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
for _ in range(options.python_threads):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
layers = nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 96, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()
model = nn.Sequential(*layers, nn.Linear(96, 10))
if int(os.environ.get("WORLD_SIZE", 1)) > 1:
    torch.distributed.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
with open(f"steps-{os.environ.get('RANK', 0)}", "w+b") as file:
    file.truncate(24)
    train(mmap.mmap(file.fileno(), 24))
