"""How much CPU went to anything but the job and the harness. It spoils step rates and gains."""

import contextlib
import os

import psutil

from trainmon.probes.clock import now

DISTURBING_CORES = 0.3


class OutsideLoad:
    def __init__(self, *job_pids: int) -> None:
        self._jobs = [psutil.Process(pid) for pid in job_pids]
        self._began, self._seconds = now(), self._outside_seconds()

    def cores(self) -> float:
        """The mean since this was made."""
        return round(max(0.0, self._outside_seconds() - self._seconds) / (now() - self._began), 2)

    def _outside_seconds(self) -> float:
        # The first four times are user and system, of the process and of its reaped children.
        ours = sum(os.times()[:4])
        for process in (p for job in self._jobs for p in (job, *job.children(recursive=True))):
            with contextlib.suppress(psutil.NoSuchProcess):
                ours += sum(process.cpu_times()[:4])
        host = psutil.cpu_times()
        return host.user + host.nice + host.system + host.steal - ours
