"""Finds the places in a step where the interpreter, not native code, takes the time."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from trainmon.analysis.stacks.code import depth_of, function_name
from trainmon.analysis.stacks.debugging import aid_in
from trainmon.analysis.stacks.evidence import is_importing
from trainmon.analysis.stacks.patterns import MODULE_CALL
from trainmon.analysis.stacks.profile import Hot, Shares, hot_lines, margin
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.origin import origin_of
from trainmon.schema.samples import Stack

_GIL_IN_A_LOOP = 0.15
"""The share of a place's time with the GIL held, above which the interpreter is its cost. Loops
over tensor elements drop the GIL inside each tiny operation: they measured 23 to 85%, and loops
over real matrix products 10% at most."""
_GIL_ELSEWHERE = 0.6  # The layers of a small, healthy model hold it for much of their time too.
_TINY_TURN = 0.0001  # Seconds. In so brief a turn, the operations are tiny in any case.
_GIL_IN_TINY_TURNS = 0.05  # So there it need only be clear that Python runs at all.
_WORTH_NAMING = 0.03  # Of the time. The GIL's samples cannot show who holds it in less.
_OVER_LAYERS = 0.1  # Of a loop's time. One that calls layers for longer is the model's own.


class _Place(NamedTuple):
    file: str
    function: str
    loop_line: int | None


@dataclass(frozen=True, eq=False)
class PythonWork:
    function: str
    file: str
    loop_line: int | None
    share: float
    gil: float
    hottest: Hot
    in_model: bool
    turns: float | None
    """In one pass, with those of the loops around and within it."""
    stacks: frozenset[Stack]
    sequential: bool


def python_work(trainer: TrainerTime, pace: Pace) -> list[PythonWork]:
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
        usual = max(shares, key=shares.__getitem__)
        turns = _turns(usual, place, trainer, pace)
        in_layers = sum(part for stack, part in shares.items() if _calls_a_layer(stack, place))
        bar = _GIL_ELSEWHERE
        if place.loop_line and in_layers < _OVER_LAYERS * share:
            tiny = turns and pace.steps and share <= _TINY_TURN * turns * pace.steps.per_second
            bar = _GIL_IN_TINY_TURNS if tiny else _GIL_IN_A_LOOP
        if share >= _WORTH_NAMING and gil - margin(gil, trainer.gil_samples) >= bar * share:
            hottest = hot_lines(shares, trainer.code)[0]
            in_model = trainer.phase_of[usual] != "other"
            where = place.function, place.file, place.loop_line
            loops = (at.loop for at in trainer.code.loops(usual) if at.file == place.file)
            in_turn = any(each.sequential for each in loops if each.line == place.loop_line)
            found.append(
                PythonWork(*where, share, gil, hottest, in_model, turns, frozenset(shares), in_turn)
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
        inner = [each for each in code.loops_at(frame) if each not in step_loops]
        if inner and not comprehension:  # Its function, one frame out, shows the same loop.
            return _Place(frame.file, function_name(frame), inner[0].loop.line)
    in_torch = any(origin_of(frame.file) == "torch" for frame in stack[depth:])
    if in_torch and trainer.phase_of[stack] != "other":
        return None  # torch's own bookkeeping, which the user cannot rewrite
    if any((at.file, at.loop.line) == (site.file, site.line) for at in step_loops):
        return None  # The step loop's header gets batches, or is what a torn read left.
    return _Place(site.file, function_name(site), None)


def _turns(stack: Stack, place: _Place, trainer: TrainerTime, pace: Pace) -> float | None:
    inner = (at for at in trainer.code.loops(stack) if at not in trainer.step_loops)
    known = {(at.file, at.loop.line) for at in inner} & pace.turns.keys()
    return math.prod(pace.turns[each] for each in known) if known and place.loop_line else None


def _calls_a_layer(stack: Stack, place: _Place) -> bool:
    start = max(i for i, frame in enumerate(stack) if function_name(frame) == place.function)
    return MODULE_CALL.found_in(stack[start:])
