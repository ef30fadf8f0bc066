"""Finds the places in a step where the interpreter, not native code, takes the time."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from trainmon.analysis.code import depth_of, function_name
from trainmon.analysis.debugging import aid_in
from trainmon.analysis.patterns import MODULE_CALL
from trainmon.analysis.phases import is_importing
from trainmon.analysis.profile import Hot, Shares, hot_lines, margin
from trainmon.analysis.trainer import TrainerTime
from trainmon.origin import origin_of
from trainmon.records.tick import Stack

# The share of a place's time with the GIL held, above which the interpreter is its cost.
# Loops over tensor elements drop the GIL inside each tiny operation: they measured 23 to 85%,
# and loops over real matrix products 10% at most. Elsewhere the bar is higher, because the
# layers of a small, healthy model hold it for much of their time too.
_GIL_IN_A_LOOP = 0.15
_GIL_ELSEWHERE = 0.6
_WORTH_NAMING = 0.03


class _Place(NamedTuple):
    file: str
    function: str
    loop_line: int | None


@dataclass(frozen=True)
class PythonWork:
    function: str
    file: str
    loop_line: int | None
    share: float
    gil: float
    hottest: Hot
    in_model: bool


def python_work(trainer: TrainerTime) -> list[PythonWork]:
    """Costliest first."""
    if trainer.gil is None:
        return []
    places: dict[_Place, Shares] = defaultdict(dict)
    for stack, share in trainer.within("forward", "backward", "optimizer", "other").items():
        if place := _place(stack, trainer):
            places[place][stack] = share
    found = []
    for place, shares in places.items():
        share = sum(shares.values())
        gil = min(share, sum(trainer.gil.get(stack, 0.0) for stack in shares))
        over_layers = any(_calls_a_layer(stack, place) for stack in shares)
        bar = _GIL_IN_A_LOOP if place.loop_line and not over_layers else _GIL_ELSEWHERE
        surely_gil = gil - margin(gil, trainer.gil_samples)
        if share >= _WORTH_NAMING and surely_gil >= bar * share:
            hottest = hot_lines(shares, trainer.code)[0]
            in_model = trainer.phase_of[max(shares, key=shares.__getitem__)] != "other"
            found.append(
                PythonWork(
                    place.function, place.file, place.loop_line, share, gil, hottest, in_model
                )
            )
    return sorted(found, key=lambda work: -work.share)


def _place(stack: Stack, trainer: TrainerTime) -> _Place | None:
    code, step_loops = trainer.code, trainer.step_loops
    site = code.site(stack)
    if site is None or is_importing(stack) or code.tag(site) == "collect" or aid_in(stack):
        return None
    depth = depth_of(site, stack)
    for frame in reversed(stack[:depth]):
        if origin_of(frame.file) == "torch":
            break  # A loop over layers further out is not this code's loop.
        comprehension = frame.name.startswith("<") and frame.name != "<module>"
        inner = [each for each in code.loops((frame,)) if each not in step_loops]
        if inner and not comprehension:  # Its function, one frame out, shows the same loop.
            return _Place(frame.file, function_name(frame), inner[0].loop.line)
    in_torch = any(origin_of(frame.file) == "torch" for frame in stack[depth:])
    if in_torch and trainer.phase_of[stack] != "other":
        return None  # torch's own bookkeeping, which the user cannot rewrite
    if any((at.file, at.loop.line) == (site.file, site.line) for at in step_loops):
        return None  # The step loop's header gets batches, or is what a torn read left.
    return _Place(site.file, function_name(site), None)


def _calls_a_layer(stack: Stack, place: _Place) -> bool:
    start = max(i for i, frame in enumerate(stack) if function_name(frame) == place.function)
    return MODULE_CALL.found_in(stack[start:])
