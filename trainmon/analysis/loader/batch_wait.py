"""Splits the trainer's data phase by what it is doing there."""

from collections import defaultdict
from typing import Literal

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Shares, only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.frameworks.catalogue import hidden_loader
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.origin import origin_of
from trainmon.schema.samples import Stack

Doing = Literal["loading", "awaiting workers", "receiving", "sampling", "awaiting another loader"]

_RECEIVING = (
    Pattern("torch/multiprocessing/reductions.py"),
    Pattern("torch/utils/data/_utils/pin_memory.py"),
    Pattern("multiprocessing/connection.py", "recv_bytes"),
)


def data_time(trainer: TrainerTime, left_out: Shares, validates: bool) -> dict[Doing, Shares]:
    """If it `validates` again and again, the loading for that counts too."""
    parts: dict[Doing, Shares] = defaultdict(dict)
    held_out = only(trainer.within("validation"), patterns.LOADER.found_in) if validates else {}
    for stack, share in (trainer.within("data") | held_out).items():
        share -= left_out.get(stack, 0.0)
        if share > 0 and not patterns.turns_workers_over(stack):
            parts[doing_of(stack, trainer)][stack] = share
    return parts


def doing_of(stack: Stack, trainer: TrainerTime) -> Doing:
    if patterns.FETCH.found_in(stack):
        return "loading"
    if patterns.LOADER.found_in(stack) and any_found(_RECEIVING, stack):
        return "receiving"
    if patterns.AWAIT_WORKERS.found_in(stack):
        # Unpickling is native code, so it shows as `get` itself.
        unpickling = any_found(patterns.QUEUE_GET, stack[-1:])
        return "receiving" if unpickling else "awaiting workers"
    if patterns.LOADER.found_in(stack):
        beneath = stack[max(i for i, f in enumerate(stack) if patterns.LOADER.matches(f)) :]
        own = any(origin_of(frame.file) in ("user", "library") for frame in beneath)
        return "sampling" if own else "receiving"
    in_loader = trainer.beneath_loop(stack)
    waits = patterns.is_waiting(stack) or any_found(patterns.QUEUE_GET, in_loader)
    return "awaiting another loader" if waits or hidden_loader(stack) else "loading"
