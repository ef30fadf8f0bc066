"""Times a pause by the gap that it leaves among a log's training steps.

A gap alone proves nothing: the job may have been stopped, or short of a core. So only a gap that
holds a validation's result or a checkpoint is timed, and against the steps right beside it.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low
from typing import NamedTuple

from trainmon.probes.records.checkpoints import Checkpoint
from trainmon.probes.records.log import Logged, Training
from trainmon.schema.records import LoggedKind, LoggedPause

MOST_PAUSES = 12  # Of a kind. More would hardly sharpen a period, and would hide a change in it.
_TOGETHER = 0.1  # Seconds. A loss that is logged so soon before a result may follow the pause too.
_SOON = 0.5  # Seconds from a result to a save that it led to, with no steps between.
_MOST_OF_AN_EPOCH = 0.7  # If a result comes later, the loss was logged as the epoch began.
_MOST_RESULTS = 5000  # A validation may log each of its batches.
_BESIDE = 1, 20  # Gaps on either side. The nearest shows a neighbour, and many even out bursts.
_FARTHEST = 2000  # Gaps, which bounds the search for those without a pause.
_COARSE = 8  # Times the log's resolution. Over less, a step's time is mostly rounding.


class _Gap(NamedTuple):
    """Between two of the losses, by their indexes. The last may be still to come."""

    first: int
    last: int


class _StepTime(NamedTuple):
    fast: float
    slow: float
    steps: int
    """From one loss to the next."""


def pauses_in(
    training: Training, saves: Sequence[Checkpoint], saves_stop: bool
) -> Iterator[LoggedPause]:
    """`saves_stop` says that a framework saves, and that training waits for all of that."""
    course = _Course(training)
    results = {
        gap: e for e in training.validations[-_MOST_RESULTS:] if (gap := course.around(e.time))
    }
    # Results that come one after another belong to one validation.
    results = dict({gap.last: (gap, each) for gap, each in results.items()}.values())
    saved = {gap: each for each in saves if (gap := course.around(each.end))}
    course.leave_out([*results, *saved])
    for gap, result in list(results.items())[-MOST_PAUSES:]:
        gap = course.from_the_first(gap, training.validations)
        if pause := _validation(course, gap, result, saves):
            yield pause
    validated = {gap.last: result.time for gap, result in results.items()}
    for gap, save in saved.items():
        if pause := _save(course, gap, save, validated.get(gap.last), saves_stop):
            yield pause


def _save(
    course: "_Course", gap: _Gap, save: Checkpoint, validated: float | None, stops: bool
) -> LoggedPause | None:
    """`validated` is the time of a result in the same gap."""
    before, excess = course.losses[gap.last - 1], course.excess(gap)
    writing = None if save.start is None else save.end - save.start
    # A framework may spend long on a checkpoint before it opens the file.
    if (
        stops
        and validated
        and before.time < validated < save.end < validated + _SOON + 4 * (writing or 0)
    ):
        least = most = save.end - validated
    elif stops and excess and not validated:
        most = max(writing or 0.0, min(excess[1], save.end - course.losses[gap.first].time))
        least = min(most, max(writing or 0.0, excess[0]))
    elif excess and writing is not None:
        # The rest of the gap may be anything, such as a validation that logs nothing.
        least, most = min(writing, excess[0]), min(writing, excess[1])
    else:
        return None
    return _pause("checkpoint", save.end, least, most, before.step)


def _validation(
    course: "_Course", gap: _Gap, result: Logged, saves: Sequence[Checkpoint]
) -> LoggedPause | None:
    """It ends with its result, and began after as many steps as came before it in the gap."""
    before, each = course.losses[gap.first], course.step_time(gap)
    # By its end: a file's clock lags by milliseconds, so a save may seem to start too early.
    saving = (s.end - s.start for s in saves if s.start and before.time < s.end < result.time)
    elapsed, ahead = result.time - before.time - sum(saving), result.step - before.step
    if each is None:
        # As in a log of epochs, which has no gap without a validation.
        if ahead or not course.rises_to(gap.first):
            return None
        if elapsed > _MOST_OF_AN_EPOCH * (before.time - course.losses[gap.first - 1].time):
            return None
        least = most = elapsed
    else:
        steps = course.steps_in(gap) or each.steps * (gap.last - gap.first)
        # A result may be numbered by its epoch, or from 1 where the losses are from 0.
        fewest, many = (max(0, ahead - 1), ahead) if 0 <= ahead <= steps else (0, steps)
        least, most = elapsed - many * each.slow, elapsed - fewest * each.fast
        excess = course.excess(gap)
        # With no step between it is exact, unless the step is an epoch that had only begun.
        if excess and (many or most > excess[1] + steps * each.fast / 2):
            least, most = min(least, excess[1]), min(most, excess[1])
    error = course.resolution
    step = result.step if ahead >= 0 else before.step
    return _pause("validation", result.time, least - error, most + error, step)


def _pause(kind: LoggedKind, end: float, least: float, most: float, step: int) -> LoggedPause:
    least, most = max(0.0, least), max(0.0, most)
    seconds, margin = round((least + most) / 2, 3), round((most - least) / 2, 3)
    return LoggedPause(kind, round(end, 3), seconds, margin, step)


class _Course:
    def __init__(self, training: Training) -> None:
        self.resolution = training.log.resolution
        self.losses = [each for each in training.losses if each.time > training.log.whole_since]
        self._times = [each.time for each in self.losses]
        self._left_out: set[int] = set()
        """The losses that are followed by a pause."""

    def around(self, time: float) -> _Gap | None:
        first = bisect_left(self._times, time - _TOGETHER - self.resolution) - 1
        last = bisect_left(self._times, time + self.resolution)
        return _Gap(first, last) if first >= 0 else None

    def from_the_first(self, gap: _Gap, results: Sequence[Logged]) -> _Gap:
        """Back to where the first of a validation's results puts its start."""
        first = results[bisect_left(results, (self._times[gap.first],))]
        earlier = self.around(first.time)
        return _Gap(min(gap.first, earlier.first), gap.last) if earlier else gap

    def leave_out(self, gaps: Iterable[_Gap]) -> None:
        self._left_out = {index for gap in gaps for index in range(*gap)}

    def rises_to(self, index: int) -> bool:
        return index > 0 and self.steps_in(_Gap(index - 1, index)) is not None

    def steps_in(self, gap: _Gap) -> int | None:
        """None where the count starts again, as a batch's index does, and after the last."""
        if gap.last == len(self.losses):
            return None
        steps = self.losses[gap.last].step - self.losses[gap.first].step
        return steps if steps > 0 else None

    def excess(self, gap: _Gap) -> tuple[float, float] | None:
        """The least and the most by which it is longer than its steps."""
        steps, each = self.steps_in(gap), self.step_time(gap)
        if not (steps and each):
            return None
        seconds = self._times[gap.last] - self._times[gap.first]
        return seconds - steps * each.slow, seconds - steps * each.fast

    def step_time(self, gap: _Gap) -> _StepTime | None:
        """From the steps before it and those after it, which a neighbour may have slowed."""
        before = range(gap.first - 1, max(0, gap.first - _FARTHEST) - 1, -1)
        after = range(gap.last, min(len(self._times) - 1, gap.last + _FARTHEST))
        means = (self._mean_over(side, count) for side in (before, after) for count in _BESIDE)
        sides = list(filter(None, means))
        if not sides:
            return None
        return _StepTime(min(sides)[0], max(sides)[0], max(steps for _, steps in sides))

    def _mean_over(self, indexes: range, fewest: int) -> tuple[float, int] | None:
        """The seconds of a step, and the steps from one loss to the next."""
        seconds, steps = 0.0, list[int]()
        for index in indexes:
            if index not in self._left_out and (count := self.steps_in(_Gap(index, index + 1))):
                seconds += self._times[index + 1] - self._times[index]
                steps.append(count)
            if len(steps) >= fewest and seconds > _COARSE * self.resolution:
                break
        is_enough = seconds > _COARSE * self.resolution
        return (seconds / sum(steps), median_low(steps)) if is_enough else None
