"""One stack's time, with all that is to be remembered of it once its window has passed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from trainmon.analysis.host.usage import Usage
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import class_of
from trainmon.analysis.stacks.profile import Shares, only
from trainmon.analysis.stacks.python_work import PythonWork
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.schema.report import Phase
from trainmon.schema.samples import Stack
from trainmon.schema.tick import WaitKind

Doing = Literal["child", "peer", "lock", "sleep", "storage", "copy", "python", "native"]

_BY_FRAMES: dict[Doing, tuple[Pattern, ...]] = {
    "child": (Pattern(("subprocess.py", "multiprocessing/")),),
    "peer": (Pattern(("socket.py", "ssl.py", "http/client.py")),),
    "lock": patterns.WAITS,
    "copy": (Pattern("copy.py"),),
}
_BY_SYSTEM_CALLS: dict[Doing, tuple[WaitKind, ...]] = {
    "sleep": ("sleep",),
    "storage": ("file", "write"),
    "child": ("child", "pipe"),
    "peer": ("network", "socket"),
    "lock": ("lock", "file_lock"),
}


class Booking(NamedTuple):
    stack: Stack
    """Down to the line that it is shown at."""
    share: float
    phase: Phase
    doing: Doing | None
    """What its account mostly does. None for the step's own work."""
    work: PythonWork | None
    """The costly Python that it is part of."""
    in_model: bool
    feeds_backward: bool | None


def total(bookings: Iterable[Booking]) -> float:
    return sum(each.share for each in bookings)


def by_stack(bookings: Iterable[Booking]) -> Shares:
    shares: Shares = defaultdict(float)
    for each in bookings:
        shares[each.stack] += each.share
    return shares


def bookings_of(
    shares: Shares, doing: Doing | None, trainer: TrainerTime, works: Mapping[Stack, PythonWork]
) -> list[Booking]:
    bookings = []
    for stack, share in shares.items():
        phase, feeds = trainer.phase_of[stack], trainer.reader.feeds_backward(stack)
        in_model = patterns.MODULE_CALL.found_in(patterns.callers_of("data", stack))
        outside = phase in ("validation", "rollout", "generation", "other")
        shown = outside_the_model(stack, trainer) if outside else stack
        if share > 0:
            bookings.append(Booking(shown, share, phase, doing, works.get(stack), in_model, feeds))
    return bookings


def outside_the_model(stack: Stack, trainer: TrainerTime) -> Stack:
    """What runs the model besides training is changed in its own code, not in what they share."""
    above, call = patterns.above_model(stack) or stack, trainer.reader.call_of(stack)
    if above[0] == patterns.VALIDATION_PASS:
        return above  # All its lines are training's too.
    own = [depth for depth, frame in enumerate(above, 1) if frame not in trainer.forward_frames]
    above = above[: max(own, default=len(above))]
    # A model's other methods, such as `predict`, are the model too.
    in_model = (at for at, frame in enumerate(above) if class_of(frame) in trainer.model_classes)
    outside = above[: next((at for at in in_model if at >= len(call)), len(above))]
    return outside if any(map(trainer.code.is_own, outside[len(call) :])) else above


def doing_in(shares: Shares, trainer: TrainerTime, usage: Usage | None) -> Doing:
    """What the trainer does in most of these stacks' time."""
    half = sum(shares.values()) / 2

    def share(wanted: tuple[Pattern, ...]) -> float:
        return sum(only(shares, lambda stack: any_found(wanted, _beneath(trainer, stack))).values())

    for doing, rows in _BY_FRAMES.items():
        if share(rows) > half:
            return doing
    for doing, kinds in _BY_SYSTEM_CALLS.items():
        # The system calls have no lines, so what the loader and backward may wait is taken off.
        elsewhere = trainer.phases.get("data", 0.0) * (doing != "sleep")
        elsewhere += trainer.phases.get("backward", 0.0) * (doing == "lock")
        waited = usage.blocked_on(*kinds) / usage.seconds if usage else 0.0
        if waited - elsewhere > half:
            return doing
    held = sum((trainer.gil or {}).get(stack, 0.0) for stack in shares)
    return "python" if held > half else "native"


def _beneath(trainer: TrainerTime, stack: Stack) -> Stack:
    return stack[stack.index(trainer.site_of[stack]) :]
