"""Logs each step, and each change of phase, of a job's main thread.

trainmon must see the job as it would be without this. So there is no thread and no counter, and
the log is shared memory, which takes no system call to write.
"""

import functools
import importlib.util
import json
import mmap
import os
import struct
import sys
import time
from threading import get_ident

EVENT = struct.Struct("d12sI")
"""A time on the boot clock, "step" or the phase that begins, and the number of its call site."""
NO_SITE = 0

OWN_ALL_BENEATH = {"data", "logging", "checkpoint", "validation", "compile"}
LIBRARY_PHASES = {
    "torch.utils.data.dataloader:DataLoader.__iter__": "data",
    "torch.utils.data.dataloader:_BaseDataLoaderIter.__next__": "data",
    "torch:Tensor.backward": "backward",
    "torch.nn:Module.zero_grad": "optimizer",
    "torch.optim:Optimizer.zero_grad": "optimizer",
    "torch.nn.utils:clip_grad_norm_": "optimizer",
    "torch:save": "checkpoint",
    "torch._dynamo.convert_frame:_compile": "compile",
    "logging:Logger._log": "logging",
    "tqdm.std:tqdm.refresh": "logging",
    "torch.utils.tensorboard:SummaryWriter.add_scalar": "logging",
    "lightning.pytorch.loops.evaluation_loop:_EvaluationLoop.run": "validation",
    "transformers.trainer:Trainer.compute_loss": "forward",
    "transformers.trainer:Trainer.log": "logging",
    "transformers.trainer:Trainer._save_checkpoint": "checkpoint",
}
MODEL_PHASES = {
    "torch.nn:Module.__call__": "forward",
    "torch.nn.functional:cross_entropy": "forward",
    "torch.nn.functional:mse_loss": "forward",
    "torch.nn.functional:l1_loss": "forward",
    "torch.nn.functional:binary_cross_entropy_with_logits": "forward",
}
"""Left alone in a job that compiles: the compiler would trace the wrappers."""


class CallSites:
    """Numbers the stacks of the program's own lines from 1, and lists each new one in a file."""

    def __init__(self, program, path):
        self.program, self.path = os.path.join(program, ""), path
        self.numbers, self.own_files = {(): NO_SITE}, {}

    def number(self, frame):
        lines = []
        while frame:
            if file := self.own_file(frame.f_code.co_filename):
                lines.append((file, frame.f_lineno))
            frame = frame.f_back
        stack = tuple(reversed(lines))
        if stack not in self.numbers:
            self.numbers[stack] = len(self.numbers)
            with open(self.path, "a") as listing:
                print(json.dumps([f"{file}:{line}" for file, line in stack]), file=listing)
        return self.numbers[stack]

    def own_file(self, name):
        """Its path within the program, or None for a file of a library."""
        if name not in self.own_files:
            path = os.path.abspath(name)
            is_own = path.startswith(self.program) and os.path.exists(path)
            self.own_files[name] = path[len(self.program) :] if is_own else None
        return self.own_files[name]


class Timers:
    def __init__(self, path, sites):
        with open(path, "r+b") as file:
            self.log = mmap.mmap(file.fileno(), 0)
        self.thread, self.phase = None, "other"
        self.sites, self.site = sites, NO_SITE
        os.register_at_fork(after_in_child=lambda: setattr(self, "thread", None))

    def note(self, name):
        moment = time.clock_gettime(time.CLOCK_BOOTTIME)
        self.log.write(EVENT.pack(moment, name.encode(), self.site))

    def timed(self, function, phase):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            outer, outer_site = self.phase, self.site
            if outer == phase or outer in OWN_ALL_BENEATH or get_ident() != self.thread:
                return function(*args, **kwargs)
            self.phase = phase
            if self.sites:
                self.site = self.sites.number(sys._getframe(1))
            self.note(phase)
            try:
                return function(*args, **kwargs)
            finally:
                self.phase, self.site = outer, outer_site
                self.note(outer)
                if phase == "backward":
                    self.note("step")

        return wrapper

    def wrap(self, target, phase):
        module, _, path = target.rpartition(":")
        *parents, name = path.split(".")
        owner = functools.reduce(getattr, parents, sys.modules[module or "__main__"])
        setattr(owner, name, self.timed(getattr(owner, name), phase))


class AfterImport:
    """An import hook that calls `action` with one module, once it is loaded."""

    def __init__(self, name, action):
        self.name, self.action = name, action

    def find_spec(self, name, path=None, target=None):
        if name != self.name:
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        load = spec.loader.exec_module

        def load_then_act(module):
            load(module)
            self.action(module)

        spec.loader.exec_module = load_then_act
        return spec


def start(log, sites, phases=(), compiles=False, rank=None, program=None, steps_only=False):
    """With `program`, a folder, it notes from which of that folder's lines each phase was begun."""
    timers = Timers(log, CallSites(program, sites) if program else None)
    known = {**LIBRARY_PHASES, **({} if compiles else MODEL_PHASES)}
    if steps_only:
        known = {target: phase for target, phase in known.items() if phase == "backward"}

    def wrap_all():
        if rank is None or sys.modules["torch.distributed"].get_rank() == rank:
            timers.thread = get_ident()
        for target, phase in known.items():
            if target.partition(":")[0] in sys.modules:
                timers.wrap(target, phase)
        for target, phase in dict(phases).items():
            timers.wrap(target, phase)

    def prepare(module):
        # Schedulers keep a reference to `step`, so it is wrapped as each optimizer is made.
        hook = module.Optimizer.profile_hook_step
        module.Optimizer.profile_hook_step = staticmethod(
            lambda step: timers.timed(hook(step), "optimizer")
        )
        # The rest waits for the first step: by then the script has defined its own functions.
        tensor = sys.modules["torch"].Tensor
        backward = tensor.backward

        def first_backward(*args, **kwargs):
            tensor.backward = backward
            wrap_all()
            return tensor.backward(*args, **kwargs)

        tensor.backward = first_backward

    sys.meta_path.insert(0, AfterImport("torch.optim", prepare))
