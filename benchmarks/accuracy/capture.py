"""Watches a case's job, then times its twin."""

import time
from pathlib import Path

from benchmarks.accuracy import cgroups
from benchmarks.accuracy.case import REPOSITORY, Case
from benchmarks.accuracy.environments import FOLDER, prefixes
from benchmarks.accuracy.neutral import neutral
from benchmarks.accuracy.planted import planted_lines
from benchmarks.accuracy.running import Job, JobFailed, steady_job
from benchmarks.accuracy.storage import Capture, Fault, Truth
from trainmon.probes.clock import now
from trainmon.sources.live import LiveSource

WATCH_SECONDS, TWIN_SECONDS = 10, 4


def capture(case: Case, earlier: Truth | None = None) -> Capture:
    """With `earlier`, its gain is kept and the twin is not run."""
    faults = tuple(
        Fault(kind, planted_lines(case.script, markers)) for kind, markers in case.faults.items()
    )
    with steady_job(case) as job:
        ticks = list(LiveSource(job.process.pid, WATCH_SECONDS))
        start, end = ticks[0].time, ticks[-1].time
        if not case.hangs:
            job.wait_for_step_after(end)
        rate, phases = job.timeline.step_rate(start, end), job.timeline.phase_shares(start, end)
        if case.hangs and (rate or ticks[-1].ended):
            raise JobFailed("The job did not stay hung.")
    gain, twin_phases = (earlier.gain, earlier.twin_phases) if earlier else (None, None)
    if case.has_gain and gain is None:
        twin_rate, twin_phases = _time_twin(case)
        gain = round(twin_rate / rate, 3)
    truth = Truth(
        name=case.name,
        script=f"/repo/{case.script.relative_to(REPOSITORY)}",
        faults=faults,
        hangs=case.hangs,
        steps_per_second=round(rate, 3),
        phases=phases,
        gain=gain,
        twin_phases=twin_phases,
        batch_size=case.batch_size,
        num_workers=case.num_workers,
        epoch_steps=case.epoch_steps,
    )
    return Capture(truth, neutral(ticks, _stand_ins(case, job)))


def _time_twin(case: Case) -> tuple[float, dict[str, float]]:
    with steady_job(case, twin=True) as job:
        start = now()
        end = start + TWIN_SECONDS
        time.sleep(TWIN_SECONDS)
        job.wait_for_step_after(end)
        return job.timeline.step_rate(start, end), job.timeline.phase_shares(start, end)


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
