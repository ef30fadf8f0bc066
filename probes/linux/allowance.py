"""Reads what the job may still use: its time and its open files."""

from collections.abc import Sequence

from trainmon.probes.clock import now
from trainmon.probes.linux.descriptors import DescriptorProbe
from trainmon.probes.linux.target import Target
from trainmon.probes.ranks.time_limit import TimeLimitProbe
from trainmon.schema.allowance import Allowance

_MOVED = 16  # Descriptors. Batches in flight and a few logs vary by less.
_CLOSELY_FOR = 20.0  # Seconds after a count has moved, in which each tick gets a reading.
_CALM_REST = 4.5  # Seconds, so every fifth tick. Waking its thread costs more than a reading.


class AllowanceProbe:
    def __init__(self, target: Target) -> None:
        self.latest: Allowance | None = None
        self._descriptors = DescriptorProbe(target.pid)
        self._time_limit = TimeLimitProbe(target.pid)
        self._counts: list[int] = []
        self._moved_at = self._read_at = now()

    @property
    def is_due(self) -> bool:
        """Otherwise `latest` will do."""
        return now() - self._moved_at < _CLOSELY_FOR or now() - self._read_at >= _CALM_REST

    def read(self, workers: Sequence[int]) -> Allowance:
        limit, files = self._time_limit.read(), self._descriptors.read(workers)
        self._read_at, counts = now(), [each.count for each in files]
        changes = (abs(new - old) for new, old in zip(counts, self._counts, strict=False))
        if len(counts) > len(self._counts) or max(changes, default=0) >= _MOVED:
            self._counts, self._moved_at = counts, self._read_at
        self.latest = Allowance(limit.ends_at, limit.confirmed, limit.job, files)
        return self.latest
