"""The jobs' side of the benchmark. A script imports once, and is forked for each run."""

import ctypes
import json
import os
import signal
import sys
import time
from dataclasses import dataclass

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

_SET_PARENT_DEATH_SIGNAL = 1


@dataclass
class Request:
    fault: str
    settings: dict
    """Those of an action, as they are."""
    saved_settings: dict
    resumes: bool

    @property
    def flags(self):
        return [str(word) for pair in self.settings.items() for word in pair]


def note_step(*_):
    os.write(_steps, f"{time.clock_gettime(time.CLOCK_BOOTTIME)}\n".encode())


def next_request():
    """Returns in a child for each line of standard input. The parent never returns."""
    global _steps
    for line in sys.stdin:
        asked = json.loads(line)
        folder, log = asked.pop("folder"), asked.pop("log")
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        # Or it would train on after the benchmark was killed.
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        _steps = os.open(log, os.O_WRONLY | os.O_APPEND)
        os.write(_steps, f"{os.getpid()}\n".encode())
        os.makedirs(folder, exist_ok=True)
        os.chdir(folder)
        torch.set_num_threads(1)
        torch.manual_seed(0)
        register_optimizer_step_post_hook(note_step)
        return Request(**asked)
    sys.exit()
