"""Reads what the job may still use: its time and its open files."""

from collections.abc import Sequence

from trainmon.probes.linux.descriptors import DescriptorProbe
from trainmon.probes.linux.target import Target
from trainmon.probes.ranks.time_limit import TimeLimitProbe
from trainmon.schema.allowance import Allowance


class AllowanceProbe:
    def __init__(self, target: Target) -> None:
        self._descriptors = DescriptorProbe(target.pid)
        self._time_limit = TimeLimitProbe(target.pid)

    def read(self, workers: Sequence[int]) -> Allowance:
        limit = self._time_limit.read()
        return Allowance(
            ends_at=limit.ends_at,
            confirmed=limit.confirmed,
            slurm_job=limit.job,
            open_files=self._descriptors.read(workers),
        )
