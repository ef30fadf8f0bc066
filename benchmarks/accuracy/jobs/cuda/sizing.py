"""Sizes a job from a measured step, so that its fault is as large on every card."""

import fcntl
import os
import time
from pathlib import Path

import torch

REHEARSAL = "ACCURACY_REHEARSAL" in os.environ
DEVICE = "cpu" if REHEARSAL else "cuda"
if REHEARSAL:
    torch.set_num_threads(1)


def large(size):
    """In a rehearsal, a CPU must get through it."""
    return max(1, size // 32) if REHEARSAL else size


def shrunk(size):
    """On the simulated CUDA device, a CPU must get through the first step."""
    return size // 8 if "SIM_CUDA" in os.environ else size


def pinned(tensor):
    return tensor if REHEARSAL else tensor.pin_memory()


def card_memory():
    """Free, and in all."""
    return (1 << 28, 1 << 28) if REHEARSAL else torch.cuda.mem_get_info()


def seconds_of(work, *arguments, tries=3):
    def once():
        start = time.perf_counter()
        work(*arguments)
        if not REHEARSAL:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return min(once() for _ in range(tries))


def fitted(work, seconds, size):
    """The size, from this first guess, at which `work` takes about that long."""
    for _ in range(5):
        factor = seconds / seconds_of(work, size)
        size = max(1, round(size * min(4, factor)))
        if 0.8 < factor < 1.25:
            break
    return size


def agreed(name, measure):
    """A job and its twin start together. One measures while the other waits, and both use that."""
    with open(Path(os.environ.get("ACCURACY_SIZES", ".")) / f"{name}.size", "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if not (size := file.read()):
            file.write(size := str(measure()))
            torch.cuda.empty_cache()  # The two share the card for a while.
        return int(size)


def try_backward(loss):
    """The timers count each `Tensor.backward` as a step."""
    torch.autograd.backward(loss)
