"""Runs one short training for each line of standard input, and answers with what it did.

Each runs in a fork, so that the library is imported once and no training leaves a trace in it.
"""

import ctypes
import gc
import json
import os
import signal
import sys
import traceback
from collections import defaultdict
from pathlib import Path

import torch
import torch._dynamo  # Every optimizer imports it, which would take seconds in each fork.
from torch.utils.data import Dataset, IterableDataset, get_worker_info

ROWS, BATCH, EPOCHS = 12, 2, 12
STEPS = ROWS // BATCH
RESUME_AT = 2 * STEPS
FIRST_SAVE_AFTER = STEPS + 1
"""A framework's own checkpoint may so lie within an epoch."""
_PR_SET_PDEATHSIG = 1  # A training that hangs must not outlive the benchmark.
_ANSWERS = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # What the libraries print is no answer.
LOADING_STACK = []


class Rows(Dataset):
    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        return torch.tensor([float(index)])


class Stream(IterableDataset):
    def __iter__(self):
        return (torch.tensor([float(index)]) for index in range(ROWS))


class Sharded(IterableDataset):
    def __iter__(self):
        worker = get_worker_info()
        first, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        return (torch.tensor([float(index)]) for index in range(first, ROWS, stride))


DATA_SETS = {"rows": Rows, "stream": Stream, "sharded": Sharded}


class Run:
    """What one training is told, and what it did."""

    def __init__(self, job, arguments, saved, folder, resume_from, hold):
        self.job, self.arguments, self.saved = job, arguments, saved
        self.folder, self.resume_from, self._hold = Path(folder), resume_from, hold
        self.samples, self.pauses, self.facts = defaultdict(list), defaultdict(list), {}
        self.checkpoint = None

    def take(self, *names):
        """Removes these from the arguments. The library gets the rest, and refuses a wrong one."""
        return {name: self.arguments.pop(name) for name in names if name in self.arguments}

    def trains_on(self, epoch, rows):
        self.samples[int(epoch)] += [int(each) for each in rows.flatten().tolist()]

    def paused(self, pause, step):
        if int(step) not in self.pauses[pause]:
            self.pauses[pause].append(int(step))

    def watched(self, loss):
        """Holds the first backward pass, until trainmon has looked."""
        if self._hold and loss.requires_grad:
            self._hold, self._hook = False, loss.register_hook(self._wait_for_a_look)
        return loss

    def _wait_for_a_look(self, _gradient):
        self._hook.remove()
        _answer(pid=os.getpid(), stack=stack(), loading=LOADING_STACK)
        os.read(0, 1)

    def show_model(self, part):
        """Holds the first forward pass of this part too."""

        def wait_for_a_look(*_):
            hook.remove()
            _answer(pid=os.getpid(), in_forward=True)
            os.read(0, 1)

        if self._hold:
            hook = part.register_forward_pre_hook(wait_for_a_look)

    def loads_with(self, loader):
        names = "num_workers", "persistent_workers", "pin_memory", "in_order"
        self.facts |= {name: getattr(loader, name) for name in names}

    def updates_with(self, optimizer):
        self.facts["fused"] = all(bool(each["fused"]) for each in optimizer.param_groups)

    def into_groups(self, state):
        for group in state["param_groups"]:
            group.update(self.saved)


def stack():
    frames = [frame for frame, _ in traceback.walk_stack(None)]
    return [(f.f_code.co_filename, f.f_lineno, f.f_code.co_qualname) for f in reversed(frames)]


def serve(train):
    torch.set_num_threads(1)
    # Dynamo still traces. Building kernels would take a minute, and shows nothing of the advice.
    torch.compiler.set_stance(force_backend="eager")
    gc.freeze()
    while line := sys.stdin.buffer.raw.readline():
        if child := os.fork():
            if status := os.waitpid(child, 0)[1]:
                _answer(error=f"ended with status {status}")
        else:
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            _train_once(train, Run(**json.loads(line)))
            os._exit(0)


def _train_once(train, run):
    try:
        os.chdir(run.folder)
        torch.manual_seed(0)
        train(run)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        _answer(error=f"{type(error).__name__}: {error}")
    else:
        checkpoint = run.checkpoint and str(run.checkpoint)
        _answer(samples=run.samples, pauses=run.pauses, facts=run.facts, checkpoint=checkpoint)


def _answer(**fields):
    print(json.dumps(fields), file=_ANSWERS, flush=True)
