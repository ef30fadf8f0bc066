"""Reads what the job may still use."""

from collections.abc import Sequence

from trainmon.probes.linux.target import Target
from trainmon.schema.allowance import Allowance


class AllowanceProbe:
    def __init__(self, target: Target) -> None:
        self._target = target

    def read(self, workers: Sequence[int]) -> Allowance | None:
        return None
