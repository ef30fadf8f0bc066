"""The charts' points. Samples come seconds after their tick, so a point is completed later."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from msgspec.structs import replace

from trainmon.analysis.gpu.use import gpu_use
from trainmon.analysis.host.traffic import traffic_of
from trainmon.analysis.host.usage import ratio, total, usage_of
from trainmon.analysis.learning import preferred_loss
from trainmon.analysis.summary import Summary
from trainmon.rules.stall_marks import stall_at
from trainmon.schema.learning import Learning
from trainmon.schema.records import Records
from trainmon.schema.report import Finding, Phase, Point
from trainmon.schema.tick import Tick
from trainmon.session.window import TickWindow
from trainmon.units import rounded

_POINTS = 600
_STEP_WINDOW, _FEWEST_STEPS = 12.0, 2
_LEAST_SAMPLED = 1 / 3
"""Of a moment. The edge of a track shows one part of a step, and not the mix."""


@dataclass
class _Moment:
    window: TickWindow
    since: float
    until: float
    point: Point
    is_new: bool = True
    has_phases: bool = False


class History:
    def __init__(self) -> None:
        self._moments: deque[_Moment] = deque(maxlen=_POINTS)

    @property
    def points(self) -> list[Point]:
        return [each.point for each in self._moments]

    def update(
        self, window: TickWindow, began: float, summary: Summary, findings: Sequence[Finding]
    ) -> None:
        """`began` is on the window's clock. Another rank's window replaces what it covers."""
        ticks, moments = list(window.ticks)[-_POINTS - 1 :], self._moments
        if moments and moments[-1].window is not window:
            while moments and moments[-1].point.seconds > ticks[0].time - began:
                moments.pop()
        charted = moments[-1].until if moments and moments[-1].window is window else ticks[0].time
        for before, tick in pairwise(ticks):
            if tick.time > charted and not tick.ended:
                point = _with_rates(_readings(before, tick, began), before.time, tick.time, summary)
                moments.append(_Moment(window, before.time, tick.time, point))
        recent = takewhile(
            lambda each: each.window is window and each.until > ticks[0].time, reversed(moments)
        )
        for each in recent:
            if not each.has_phases:
                _add_phases(each, summary)
            if findings and not each.point.stall:
                stall = stall_at(each.until, each.point.phases, each.is_new, summary, findings)
                each.point = replace(each.point, stall=stall)
            each.is_new = False


def _readings(before: Tick, tick: Tick, began: float) -> Point:
    seconds, usage = tick.time - before.time, usage_of([before, tick])
    cores = ratio(total(each.cpu for each in usage), seconds)
    gpu, io = gpu_use([tick], tick.runtime), traffic_of([before, tick], usage, seconds)
    card = gpu.card or next(iter(gpu.cards), None)
    read, logged = tick.learning or Learning(), tick.records or Records()
    loss = preferred_loss(read.loss, logged.loss)
    return Point(
        seconds=round(tick.time - began, 1),
        steps_per_second=None,
        gpu_load=rounded(card.load) if card else None,
        used_cores=None if cores is None else round(cores, 2),
        disk_read_bytes_per_second=io.disk_read_bytes_per_second,
        disk_write_bytes_per_second=io.disk_write_bytes_per_second,
        network_in_bytes_per_second=io.network_in_bytes_per_second,
        loss=loss.value if loss else None,
        learning_rate=logged.learning_rate if read.learning_rate is None else read.learning_rate,
    )


def _with_rates(point: Point, since: float, until: float, summary: Summary) -> Point:
    steps, count = summary.pace.steps, summary.pace.count
    if steps is None or until <= summary.ticks[0].time:
        return point
    if count is None:
        return replace(point, steps_per_second=steps.per_second)
    # Over less than a few steps, a slow job's rate would only be 0 or 1.
    length = min(_STEP_WINDOW, max(until - since, _FEWEST_STEPS / (count.rate or 1.0)))
    return replace(
        point,
        steps_per_second=rounded(count.rate_within(until - _STEP_WINDOW, until)),
        momentary_steps_per_second=rounded(count.rate_within(until - length, until)),
    )


def _add_phases(moment: _Moment, summary: Summary) -> None:
    if summary.trainer is None or summary.other_framework:
        return
    seconds: dict[Phase, float] = defaultdict(float)
    # Not by the timeline, in which the last sample before a gap stands for all of that gap.
    for track in summary.trainer.tracks:
        if track.start < moment.until and track.end > moment.since:
            for start, end, stack in track.samples:
                if stack and (overlap := min(end, moment.until) - max(start, moment.since)) > 0:
                    seconds[summary.trainer.phase_of[stack]] += overlap
    moment.has_phases = summary.trainer.tracks[-1].end >= moment.until
    if (whole := sum(seconds.values())) > _LEAST_SAMPLED * (moment.until - moment.since):
        phases = {phase: round(part / whole, 2) for phase, part in seconds.items()}
        moment.point = replace(moment.point, phases=phases)
