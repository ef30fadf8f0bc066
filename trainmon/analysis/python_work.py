"""Finds the places in a step where the interpreter, not native code, takes the time."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from trainmon.analysis.code import LoopAt, function_name
from trainmon.analysis.phases import is_importing
from trainmon.analysis.profile import Hot, Shares, hot_lines
from trainmon.analysis.trainer import TrainerTime
from trainmon.origin import origin_of
from trainmon.records.tick import Stack

# The share of a place's time with the GIL held, above which the interpreter is its cost.
# A loop over tensor elements drops the GIL inside each tiny operation and still counts;
# native compute holds it for a few percent. Elsewhere the bar is higher, because the layers
# of a small, healthy model also hold it for about a third of their time.
_GIL_IN_A_LOOP = 0.25
_GIL_ELSEWHERE = 0.6
_WORTH_NAMING = 0.03


class _Place(NamedTuple):
    file: str
    function: str
    loop_line: int | None
    bar: float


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
    step_loops = trainer.step_loops()
    places: dict[_Place, Shares] = defaultdict(dict)
    for stack, share in trainer.within("forward", "backward", "optimizer", "other").items():
        if place := _place(stack, trainer, step_loops):
            places[place][stack] = share
    found = []
    for place, shares in places.items():
        share = sum(shares.values())
        gil = min(share, sum(trainer.gil.get(stack, 0.0) for stack in shares))
        if share >= _WORTH_NAMING and gil >= place.bar * share:
            hottest = hot_lines(shares, trainer.code)[0]
            in_model = trainer.phase_of[max(shares, key=shares.__getitem__)] != "other"
            found.append(
                PythonWork(
                    place.function, place.file, place.loop_line, share, gil, hottest, in_model
                )
            )
    return sorted(found, key=lambda work: -work.share)


def _place(stack: Stack, trainer: TrainerTime, step_loops: set[LoopAt]) -> _Place | None:
    code = trainer.code
    site = code.site(stack)
    if site is None or is_importing(stack) or code.tag(site) == "collect":
        return None
    depth = len(stack) - stack[::-1].index(site)
    beneath = [frame for frame in stack[depth:] if origin_of(frame.file) == "torch"]
    in_a_layer = any("/torch/nn/modules/" in frame.file for frame in beneath)
    for frame in reversed(stack[:depth]):
        if origin_of(frame.file) == "torch":
            break  # A loop over layers further out is not this code's loop.
        if inner := [each for each in code.loops((frame,)) if each not in step_loops]:
            if frame.name.startswith("<") and frame.name != "<module>":
                continue  # A comprehension's own frame: its function comes next.
            bar = _GIL_ELSEWHERE if in_a_layer else _GIL_IN_A_LOOP
            return _Place(frame.file, function_name(frame), inner[0].loop.line, bar)
    if beneath and trainer.phase_of[stack] != "other":
        return None  # torch's own bookkeeping, which the user cannot rewrite
    return _Place(site.file, function_name(site), None, _GIL_ELSEWHERE)
