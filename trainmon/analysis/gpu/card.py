"""One GPU over a window."""

import math
import statistics
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from trainmon.schema.gpu import Gpu, GpuProcess

IDLE_NEIGHBOUR = 0.02  # Of the card. A display server, or a context that only polls, takes less.
_A_CONTEXT = 256 << 20  # Less than any process holds that computes on a card.
_WELL_SAMPLED = 0.25  # Of the load. Where the processes' figures hold less, their ratio is chance.


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def margin_of(values: Sequence[float]) -> float:
    """Half a 95% interval of their mean."""
    spread = statistics.stdev(values) if len(values) > 1 else 1.0
    return 2 * spread / math.sqrt(len(values) or 1)


@dataclass(frozen=True)
class Card:
    times: list[float]
    readings: list[Gpu]
    own: bool
    pids: Collection[int] | None
    """The job's, or None where NVML's PIDs are not ours to compare."""
    doubted: bool = False
    """The job waits for its workers more than this load leaves room for."""

    @property
    def latest(self) -> Gpu:
        return self.readings[-1]

    @property
    def name(self) -> str:
        return self.latest.label

    @cached_property
    def load(self) -> float | None:
        return mean_of(self._loads)

    @cached_property
    def load_margin(self) -> float:
        return margin_of(self._loads)

    @property
    def others(self) -> list[GpuProcess]:
        return self._select(self.latest, ours=False)

    @property
    def shared(self) -> bool:
        listed = self.latest.processes
        by_the_list = len(listed or ()) != 1 if self.pids is None else bool(self.others)
        return by_the_list or self.hidden_memory > 0

    @property
    def hidden_memory(self) -> int:
        """Open drivers leave other containers' processes out of the list, but not their memory."""
        # The list and the level are two calls, and the job may allocate between them.
        known = [gpu.memory_unlisted for gpu in self.readings if gpu.memory_unlisted is not None]
        least = min(known[-3:], default=0)
        return least if least >= _A_CONTEXT else 0

    @property
    def accounted_for(self) -> bool:
        """Whether anything but the list of processes shows who is on the card."""
        by_memory = any(gpu.memory_unlisted is not None for gpu in self.readings)
        return self.pids is not None and (by_memory or self.load_of(self.pids) is not None)

    @cached_property
    def power(self) -> float | None:
        """The mean. Up to the A100 a reading is of one instant, so the energy counter is better."""
        return self.rate(lambda gpu: gpu.energy) or mean_of(gpu.power for gpu in self.readings)

    @cached_property
    def sm_activity(self) -> float | None:
        return mean_of(gpu.sm_activity for gpu in self.readings)

    @property
    def tensor_activity(self) -> float | None:
        return mean_of(gpu.tensor_activity for gpu in self.readings)

    @property
    def flop_utilization(self) -> float | None:
        return mean_of(
            gpu.tensor_activity * min(1.0, gpu.clock / gpu.clock_max)
            for gpu in self.readings
            if gpu.tensor_activity is not None and gpu.clock and gpu.clock_max
        )

    @property
    def job_memory(self) -> int | None:
        return self.job_memory_in(self.latest)

    def job_memory_in(self, gpu: Gpu) -> int | None:
        held = [each.memory for each in self._select(gpu, ours=True) if each.memory is not None]
        return sum(held) if held else None

    @cached_property
    def job_load(self) -> float | None:
        """On a card that others use too, the load alone is only an upper bound for the job's."""
        if self.load and (self.doubted or self.hidden_memory):
            return None
        if not (self.own and self.shared and self.load):
            return self.load if self.own else None
        others = self.load_of({each.pid for each in self.others})
        if others is None:
            return None
        return self.load if others < IDLE_NEIGHBOUR else self.load - others

    def load_of(self, pids: Collection[int]) -> float | None:
        """The driver samples processes sparsely, so their figures only divide the card's load."""
        listed = [each for gpu in self.readings for each in gpu.processes or ()]
        total = sum(each.load or 0.0 for each in listed)
        if self.pids is None or self.load is None:
            return None
        if total <= _WELL_SAMPLED * self.load * len(self.readings):
            return None
        part = sum(each.load or 0.0 for each in listed if each.pid in pids)
        return self.load * part / total

    def margin_of_part(self, part: float) -> float:
        """Of a process's load. The driver credits each sample to one process, as a draw would."""
        return 2 * math.sqrt(part * (1 - part) / max(1, len(self._loads)))

    def rate(self, counter: Callable[[Gpu], float | None]) -> float | None:
        pairs = zip(self.times, map(counter, self.readings), strict=True)
        known = [(time, count) for time, count in pairs if count is not None]
        if len(known) < 2 or known[-1][1] < known[0][1]:
            return None
        return (known[-1][1] - known[0][1]) / (known[-1][0] - known[0][0])

    @cached_property
    def _loads(self) -> list[float]:
        """Those of the first reading lie before the window."""
        return [load for gpu in self.readings[1:] or self.readings for load in gpu.loads]

    def _select(self, gpu: Gpu, ours: bool) -> list[GpuProcess]:
        if self.pids is None:
            return []
        return [each for each in gpu.processes or () if (each.pid in self.pids) == ours]
