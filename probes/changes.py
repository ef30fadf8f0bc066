"""Notices from cheap readings that a job behaves differently, which is worth a closer look."""

from collections.abc import Sequence
from statistics import fmean

from trainmon.schema.tick import Tick

_LEAST_CHANGE, _TIMES_THE_USUAL = 0.25, 3.0
_WEIGHT = 0.1


class Changes:
    def __init__(self) -> None:
        self._before: dict[int, Tick] = {}
        self._usual: dict[str, tuple[float, float]] = {}
        """Each sign's mean, and how far it usually strays from that."""

    def seen_in(self, ticks: Sequence[Tick]) -> bool:
        before, self._before = self._before, {tick.job.pid: tick for tick in ticks}
        signs = [_signs(before[t.job.pid], t) for t in ticks if t.job.pid in before]
        changed = False
        for name in {name for each in signs for name in each}:
            value = fmean(each[name] for each in signs if name in each)
            mean, spread = self._usual.get(name, (value, 0.0))
            off = abs(value - mean)
            changed |= off > _LEAST_CHANGE + _TIMES_THE_USUAL * spread
            self._usual[name] = mean + _WEIGHT * (value - mean), spread + _WEIGHT * (off - spread)
        return changed


def _signs(before: Tick, tick: Tick) -> dict[str, float]:
    """Each from 0 to 1."""
    seconds = tick.time - before.time
    if not (before.trainer and tick.trainer and seconds > 0):
        return {}
    ran = {each.pid: each.main_thread_time for each in before.processes}
    signs = {"trainer": (tick.trainer.main_thread_time - ran[tick.trainer.pid]) / seconds}
    if workers := [each.main_thread_time - ran.get(each.pid, 0.0) for each in tick.workers]:
        signs["workers"] = fmean(workers) / seconds
    if readings := (*before.progress.counters[-1:], *tick.progress.counters):
        signs["counting"] = any(each.counters != readings[0].counters for each in readings)
    own = (gpu for gpu in tick.gpus if any(each.pid in ran for each in gpu.processes or ()))
    if loads := [load for gpu in own for load in gpu.loads]:
        signs["gpu"] = fmean(loads)
    return signs
