"""Reduces a job's records to the few numbers that a tick holds of its past."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from trainmon.probes.records.checkpoints import Checkpoint
from trainmon.probes.records.gaps import pauses_in
from trainmon.probes.records.log import Log, Logged, Training, training_in
from trainmon.probes.records.state_log import State, as_timed
from trainmon.schema.records import LoggedPause, Mark, Timeline

_MARKS = 100  # A chart is about as wide.


def timeline_of(
    logs: Sequence[Log],
    state: State | None,
    saves: Sequence[Checkpoint],
    saves_stop: bool,
    read_at: float,
) -> Timeline | None:
    """`saves_stop` says that training is known to wait for each save."""
    timed = training = training_in(logs)
    if state:
        log, pauses = as_timed(state, saves)
        training = timed or training_in([log])
    elif timed:
        pauses = list(pauses_in(timed, saves, saves_stop))
    else:
        pauses = []
    if not any(each.kind == "checkpoint" for each in pauses):
        pauses += _by_their_files(saves, saves_stop)
    marks = tuple(_marks(training, hides_nan=state is not None)) if training else ()
    if not (marks or pauses):
        return None
    in_order = tuple(sorted(pauses, key=lambda each: each.end))
    return Timeline(round(read_at, 3), marks, in_order, is_interpolated=bool(state and not timed))


def as_kept(value: float) -> float | None:
    """Further digits are noise that a recording would have to store."""
    return float(f"{value:.5g}") if math.isfinite(value) else None


def _by_their_files(saves: Sequence[Checkpoint], stop: bool) -> Iterator[LoggedPause]:
    for each in saves:
        if each.start is not None:
            seconds = round(max(0.0, each.end - each.start), 3)
            yield LoggedPause("checkpoint", round(each.end, 3), seconds, 0.0, each.step, stop)


def _marks(training: Training, hides_nan: bool) -> Iterator[Mark]:
    """One for each equal part of the time that has a loss."""
    losses, log = training.losses, training.log
    start, length = losses[0].time, (losses[-1].time - losses[0].time) / _MARKS
    length = max(length, 4 * log.resolution)
    if not 0 < length < math.inf:
        return
    # Between the samples of a large file, a count that starts again does so unseen.
    starts_again = any(after.step < before.step for before, after in pairwise(losses))
    rate_times = [each.time for each in log.learning_rates]
    for _, part in groupby(pairwise(losses), lambda gap: (gap[1].time - start) // length):
        gaps = list(part)
        end = gaps[-1][1].time
        values = [after.value for _, after in gaps if after.value or not hides_nan]
        at = bisect_right(rate_times, end + length / 2)
        is_counted = not starts_again or gaps[0][0].time > log.whole_since
        yield Mark(
            wall_time=round(end, 1),
            rate=_rate(gaps) if is_counted else None,
            loss=as_kept(sum(values) / len(values)) if values else None,
            learning_rate=as_kept(log.learning_rates[at - 1].value) if at else None,
        )


def _rate(gaps: list[tuple[Logged, Logged]]) -> float | None:
    counted = [(before, after) for before, after in gaps if after.step >= before.step]
    steps = sum(after.step - before.step for before, after in counted)
    seconds = sum(after.time - before.time for before, after in counted)
    return as_kept(steps / seconds) if steps and seconds > 0 else None
