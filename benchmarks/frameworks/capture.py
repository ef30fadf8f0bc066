"""Watches a case's job, and then follows the first action's settings, fresh and resumed."""

import json
import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.accuracy.case import REPOSITORY
from benchmarks.accuracy.environments import FOLDER, interpreter, prefixes
from benchmarks.accuracy.neutral import neutral
from benchmarks.accuracy.packages.storage import report_of
from benchmarks.accuracy.running import WARM_SECONDS, Job, launched
from benchmarks.frameworks.cases import Case
from benchmarks.frameworks.storage import Capture
from trainmon.probes.clock import now
from trainmon.schema.report import Action
from trainmon.sources.live import LiveSource
from trainmon.sources.redacted import Redacted

_WATCH_SECONDS = 8
_FOLLOW_SECONDS = 3  # Enough to show a setting that raises or is ignored, but not a rare pause.
_QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "WANDB_MODE": "disabled", "OMP_NUM_THREADS": "1"}


class Run(NamedTuple):
    job: Job
    log: Path
    """Its process id, and then the time of each update."""

    @property
    def pid(self) -> int:
        return int(self.log.read_text().split()[0])

    def steps(self) -> list[float]:
        if self.log.stat().st_size and not psutil.pid_exists(self.pid):
            raise self.job.failure("go on")
        return [float(each) for each in self.log.read_text().split()[1:]]

    def rate(self, start: float, end: float) -> float:
        return sum(start < each <= end for each in self.steps()) / (end - start)


def imported(script: Path) -> AbstractContextManager[Job]:
    return launched([interpreter("packages"), script], _QUIET, {"steps_only": True})


def capture(job: Job, case: Case, follows: bool) -> Capture:
    with _running(job, case, case.name) as run:
        ticks = list(Redacted(LiveSource(run.pid, _WATCH_SECONDS)))
        rate = run.rate(ticks[0].time, ticks[-1].time)
    ticks = neutral(ticks, _stand_ins(job))
    finding = case.finding(report_of(ticks))
    action = next(iter(finding.actions), None) if finding else None
    if not (follows and action and action.settings):
        return Capture(ticks, round(rate, 3))

    def gain(folder: str, resumes: bool) -> float:
        with _running(job, case, folder, action, resumes) as run:
            start = now()
            time.sleep(_FOLLOW_SECONDS)
            return round(run.rate(start, now()) / rate, 2)

    fresh = gain(f"{case.name}-fresh", resumes=False)
    resumed = gain(case.name, resumes=True) if case.resumes else None
    return Capture(ticks, round(rate, 3), fresh, resumed)


@contextmanager
def _running(
    job: Job, case: Case, folder: str, action: Action | None = None, resumes: bool = False
) -> Iterator[Run]:
    with tempfile.NamedTemporaryFile(dir=job.folder) as log:
        request = {
            "folder": folder,
            "log": log.name,
            "fault": case.fault,
            "settings": (action and action.settings) or {},
            "saved_settings": (action and action.saved_settings) or {},
            "resumes": resumes,
        }
        job.process.stdin.write(json.dumps(request).encode() + b"\n")
        job.process.stdin.flush()
        run = Run(job, Path(log.name))
        job.wait_until(lambda _: len(run.steps()) > 1, "begin to train")
        process = psutil.Process(run.pid)
        try:
            time.sleep(WARM_SECONDS)
            yield run
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in (process, *process.children(recursive=True)):
                    each.send_signal(signal.SIGKILL)


def _stand_ins(job: Job) -> dict[str, str]:
    packages, library = prefixes(interpreter("packages"))
    return {
        str(Path.home()): "/home/user",
        str(REPOSITORY): "/repo",
        str(job.folder): "/scratch",
        library: "/python",
        packages: "/env",
        str(FOLDER / "packages"): "/env",
    }
