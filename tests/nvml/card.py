"""A simulated card for one torch program, as seen from outside that program."""

import contextlib
import ctypes
import os
import struct
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple
from unittest import mock

from tests.nvml.build import shared_cuda, shared_nvml

Speed = Literal["slow", "fast"]
TORCH_SIDE = Path(__file__).resolve().parent / "cuda" / "torch_side.py"
"""The job runs this file once it has imported torch."""

_SLOWDOWNS = {"fast": 1, "slow": 25}
"""The programs' models are shrunk. On the slow card they weigh about as much as real ones."""
_DEVICE_START = struct.Struct("3d")


def cuda_variables(python, speed):
    return {"SIM_CUDA": str(shared_cuda(python)), "SIM_CUDA_SLOWDOWN": str(_SLOWDOWNS[speed])}


class Totals(NamedTuple):
    time: float
    worked: float
    waited: float


@dataclass(frozen=True)
class Card:
    state: Path
    speed: Speed

    def job_variables(self, python):
        return {
            "LD_LIBRARY_PATH": str(shared_nvml().parent),
            "SIM_GPU_STATE": str(self.state),
            **cuda_variables(python, self.speed),
        }

    @contextlib.contextmanager
    def shown_to_nvml(self):
        """For probes in this process. Afterwards the stand-in says that there is no driver."""
        ctypes.CDLL(shared_nvml())
        with mock.patch.dict(os.environ, SIM_GPU_STATE=str(self.state)):
            yield

    def queued_seconds(self):
        return max(0.0, self._read()[0] - time.monotonic())

    def totals(self):
        busy_until, worked, waited = self._read()
        now = time.monotonic()
        return Totals(now, worked - max(0.0, busy_until - now), waited)

    def shares_since(self, before):
        """Of the time: that in which it ran no kernel, and that in which the host waited for it."""
        seconds, worked, waited = (
            new - old for new, old in zip(self.totals(), before, strict=True)
        )
        return round(1 - worked / seconds, 4), round(waited / seconds, 4)

    def _read(self):
        """All zero until the job uses the card."""
        with contextlib.suppress(FileNotFoundError, struct.error), open(self.state, "rb") as file:
            return _DEVICE_START.unpack(file.read(_DEVICE_START.size))
        return 0.0, 0.0, 0.0
