"""Watches a case's job, and times its twin."""

import signal
import time
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy import cgroups
from benchmarks.accuracy.case import REPOSITORY, Case
from benchmarks.accuracy.environments import FOLDER, prefixes
from benchmarks.accuracy.neutral import neutral
from benchmarks.accuracy.outside_load import OutsideLoad
from benchmarks.accuracy.planted import planted_lines
from benchmarks.accuracy.running import WARM_SECONDS, Job, JobFailed, settle, started
from benchmarks.accuracy.storage import Capture, Fault, Truth
from trainmon.probes.clock import now
from trainmon.records.tick import Tick
from trainmon.sources.live import LiveSource

WATCH_SECONDS, TWIN_SECONDS = 10, 3


class Timing(NamedTuple):
    rate: float
    phases: dict[str, float]
    outside_cores: float


def capture(case: Case, earlier: Truth | None = None) -> Capture:
    """With `earlier`, its gain is kept and the twin is not run."""
    faults = tuple(
        Fault(kind, planted_lines(case.script, markers)) for kind, markers in case.faults.items()
    )
    gain, twin_phases = (earlier.gain, earlier.twin_phases) if earlier else (None, None)
    needs_twin = case.has_gain and gain is None
    # The two start together, as imports take a third of a case's time, and then take turns.
    # The twin runs before and after the watch, so that a drift in the machine's speed cancels.
    with started(case, twin=True) if needs_twin else nullcontext() as twin:
        with started(case) as job:
            if twin:
                twin.wait_for_training()
                job.send(signal.SIGSTOP)
                before = _time_twin(twin)
                job.send(signal.SIGCONT)
            ticks, faulty = _watch(job, case)
        outside_cores = faulty.outside_cores
        if twin:
            after = _time_twin(twin)
            gain, twin_phases = round((before.rate + after.rate) / 2 / faulty.rate, 3), after.phases
            outside_cores = max(outside_cores, before.outside_cores, after.outside_cores)
    truth = Truth(
        name=case.name,
        script=f"/repo/{case.script.relative_to(REPOSITORY)}",
        faults=faults,
        hangs=case.hangs,
        steps_per_second=round(faulty.rate, 3),
        phases=faulty.phases,
        gain=gain,
        twin_phases=twin_phases,
        outside_cores=outside_cores,
        batch_size=case.batch_size,
        num_workers=case.num_workers,
        epoch_steps=case.epoch_steps,
    )
    return Capture(truth, neutral(ticks, _stand_ins(case, job)))


def _watch(job: Job, case: Case) -> tuple[list[Tick], Timing]:
    settle(job, case)
    load = OutsideLoad(job.process.pid)
    ticks = list(LiveSource(job.process.pid, WATCH_SECONDS))
    if ticks[-1].ended:
        raise JobFailed("The job ended while it was watched.")
    if not case.hangs:
        job.wait_for_step_after(ticks[-1].time)
    timing = _timing(job, ticks[0].time, ticks[-1].time, load)
    if case.hangs and timing.rate:
        raise JobFailed("The job did not stay hung.")
    return ticks, timing


def _time_twin(twin: Job) -> Timing:
    twin.send(signal.SIGCONT)
    time.sleep(WARM_SECONDS)
    start, load = now(), OutsideLoad(twin.process.pid)
    time.sleep(TWIN_SECONDS)
    twin.wait_for_step_after(start + TWIN_SECONDS)
    timing = _timing(twin, start, start + TWIN_SECONDS, load)
    twin.send(signal.SIGSTOP)
    return timing


def _timing(job: Job, start: float, end: float, load: OutsideLoad) -> Timing:
    timeline = job.timeline
    return Timing(timeline.step_rate(start, end), timeline.phase_shares(start, end), load.cores())


def _stand_ins(case: Case, job: Job) -> dict[str, str]:
    packages, library = prefixes(case.environment)
    return {
        str(Path.home()): "/home/user",
        str(REPOSITORY): "/repo",
        # Not /run: that is a tmpfs on most hosts, and the job's files were on a disk.
        str(job.folder): "/scratch",
        library: "/python",
        packages: "/env",
        str(FOLDER / case.environment): "/env",
        **{str(group): f"{cgroups.ROOT}/{name}/job" for name, group in job.groups.items()},
    }
