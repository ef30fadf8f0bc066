"""Reads the log that a trainer keeps in memory, as Hugging Face's `state.log_history`.

It has the length of each evaluation, but no times. Those are worked out from the few that are
known: the start, each checkpoint, and now.
"""

import math
import re
import time
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from trainmon.frameworks.catalogue import declared_for
from trainmon.frameworks.records import STATE_LOGS, StateLog
from trainmon.probes.cpython.frames import Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.records.checkpoints import Checkpoint
from trainmon.probes.records.gaps import MOST_PAUSES
from trainmon.probes.records.log import Log, Logged
from trainmon.probes.records.places import path_at
from trainmon.probes.training.roots import CallStack
from trainmon.schema.records import LoggedPause

MOST_ROWS = 5000  # From its end. Each takes some ten reads of the job's memory.
LATEST_ROWS = 8  # A loss may be followed by the results of several evaluations.
_SAMPLES = 60  # Of the rows before those, for the charts.
_EVALUATION = re.compile(r"eval_(?:.*_)?runtime")
_STEP_IN_NAME = re.compile(r"-(\d{1,12})/*$")


class Row(NamedTuple):
    step: int
    loss: float | None
    learning_rate: float | None
    evaluating: float
    """Seconds."""


class State(NamedTuple):
    """Of this process. A resumed run's log also has the rows of earlier ones."""

    began: float
    first_step: int
    read_at: float
    step: int
    rows: list[Row]


def read_state(objects: Objects, stacks: Sequence[CallStack], most_rows: int) -> State | None:
    for address, code in (each for stack in stacks for each in stack):
        declared = declared_for(code.file, STATE_LOGS)
        if declared and code.name == declared.function:
            return _state(objects, Scope(objects, address, code), declared, most_rows)
    return None


def as_timed(state: State, saves: Sequence[Checkpoint]) -> tuple[Log, list[LoggedPause]]:
    """With the steps spread evenly between the times that are known."""
    saves = [each for each in saves if each.step and each.end > state.began]
    evaluating: dict[int, float] = {}
    for row in (each for each in state.rows if each.evaluating):
        evaluating[row.step] = evaluating.get(row.step, 0.0) + row.evaluating
    saving = {each.step: each.end - each.start for each in saves if each.step and each.start}
    clock = _Clock(state, saves, evaluating, saving)
    log = Log()
    for row in state.rows:
        for role, value in (("loss", row.loss), ("learning_rate", row.learning_rate)):
            if value is not None:
                logged = Logged(clock.time_of(row.step), row.step, value)
                log.add(role, "loss" if role == "loss" else "learning_rate", logged)
    pauses = [
        LoggedPause("validation", round(clock.time_of(step) + seconds, 3), seconds, 0.0, step)
        for step, seconds in list(evaluating.items())[-MOST_PAUSES:]
    ]
    pauses += (
        LoggedPause("checkpoint", round(each.end, 3), round(saving[each.step], 3), 0.0, each.step)
        for each in saves
        if each.step and each.step in saving
    )
    return log, pauses


class _Clock:
    """When a step ended, before any pause that followed it."""

    def __init__(
        self,
        state: State,
        saves: Sequence[Checkpoint],
        evaluating: dict[int, float],
        saving: dict[int, float],
    ) -> None:
        self._pause_steps, self._paused = sorted({*evaluating, *saving}), [0.0]
        for step in self._pause_steps:
            self._paused.append(self._paused[-1] + evaluating.get(step, 0) + saving.get(step, 0))
        known = {state.step: state.read_at} | {each.step: each.end for each in saves if each.step}
        stepping = {step: time - self._paused_before(step + 1) for step, time in known.items()}
        self._known = sorted((stepping | {state.first_step: state.began}).items())

    def time_of(self, step: int) -> float:
        after = min(max(1, bisect_left(self._known, (step,))), len(self._known) - 1)
        (first, start), (last, end) = self._known[after - 1], self._known[after]
        return (
            start
            + (end - start) * (step - first) / max(1, last - first)
            + self._paused_before(step)
        )

    def _paused_before(self, step: int) -> float:
        return self._paused[bisect_left(self._pause_steps, step)]


def _state(objects: Objects, scope: Scope, declared: StateLog, most_rows: int) -> State | None:
    began, first = objects.real(scope.variable(declared.began)), scope.number(declared.first_step)
    if first is None:
        resumed = path_at(objects, scope.variable(declared.resumed_from))
        named = _STEP_IN_NAME.search(resumed or "-0")
        first = int(named[1]) if named else None
    rows = list(_rows(objects, scope.variable(declared.rows), most_rows))
    step = scope.number(declared.step)
    if began is None or first is None or step is None:
        return None
    return State(began, first, time.time(), step, [each for each in rows if each.step > first])


def _rows(objects: Objects, address: int, most: int) -> Iterator[Row]:
    count, texts = objects.length(address), dict[int, str]()
    items, start = objects.memory.word(address + 24), max(0, count - most)
    sampled = range(0, start, 1 + start // _SAMPLES) if most == MOST_ROWS else ()
    for index in (*sampled, *range(start, count)):
        with suppress(Unreadable):
            row = objects.entries(objects.memory.word(items + 8 * index), texts)
            if (step := objects.integer(row.get("step", 0))) is not None:
                yield _row(objects, row, step)


def _row(objects: Objects, row: dict[str, int], step: int) -> Row:
    lengths = (objects.real(each) for name, each in row.items() if _EVALUATION.fullmatch(name))
    evaluating = sum(each for each in lengths if each and 0 < each < math.inf)
    loss, rate = (objects.real(row.get(name, 0)) for name in ("loss", "learning_rate"))
    return Row(step, loss, rate, evaluating)
