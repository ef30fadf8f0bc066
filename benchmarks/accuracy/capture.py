"""Watches a case's job, and times its twin."""

import signal
import statistics
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy import cgroups
from benchmarks.accuracy.case import REPOSITORY, Case
from benchmarks.accuracy.environments import FOLDER, interpreter, prefixes
from benchmarks.accuracy.gpu_hosts import host_for
from benchmarks.accuracy.neutral import neutral
from benchmarks.accuracy.outside_load import OutsideLoad
from benchmarks.accuracy.planted import planted_lines
from benchmarks.accuracy.running import WARM_SECONDS, Job, JobFailed, settle, started
from benchmarks.accuracy.storage import Capture, Fault, Truth
from trainmon.probes.clock import now
from trainmon.schema.round import TickOrRound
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
    with host_for(case):
        job, ticks, faulty, fixed = _run(case, needs_twin)
    if fixed:
        gain = round(statistics.fmean(each.rate for each in fixed) / faulty.rate, 3)
        twin_phases = fixed[-1].phases
    truth = Truth(
        name=case.name,
        script=f"/repo/{case.script.relative_to(REPOSITORY)}",
        faults=faults,
        hangs=case.hangs,
        steps_per_second=round(faulty.rate, 3),
        phases=faulty.phases,
        gain=gain,
        twin_phases=twin_phases,
        outside_cores=max(each.outside_cores for each in (faulty, *fixed)),
        device=case.device,
        batch_size=case.batch_size,
        num_workers=case.num_workers,
        epoch_steps=case.epoch_steps,
        ranks=case.ranks,
        odd_rank=case.odd_rank,
    )
    readings = neutral(ticks, stand_ins(case, job))
    return Capture(truth, [], readings) if case.ranks > 1 else Capture(truth, readings)


def _run(case: Case, with_twin: bool) -> tuple[Job, list[TickOrRound], Timing, list[Timing]]:
    """The job and its twin start together, as imports take a third of a case's time."""
    with ExitStack() as stack:
        twin = stack.enter_context(started(case, twin=True)) if with_twin else None
        job, fixed = stack.enter_context(started(case)), []
        if twin:
            twin.wait_for_training()
            job.send(signal.SIGSTOP)
            fixed.append(_time_twin(twin))
            if case.device != "cpu":
                twin.end()  # Even stopped, it would hold a context on the card.
            job.send(signal.SIGCONT)
        neighbours = []
        if case.neighbour:
            script, *arguments = case.neighbour
            beside = replace(case, script=script, arguments=tuple(arguments))
            neighbours.append(stack.enter_context(started(beside)))
            neighbours[0].wait_for_training()
        ticks, faulty = _watch(job, case, neighbours)
        if twin and case.device == "cpu":
            job.end()
            # Timed before and after, so that a drift in the machine's speed cancels.
            fixed.append(_time_twin(twin))
    return job, ticks, faulty, fixed


def _watch(job: Job, case: Case, neighbours: list[Job]) -> tuple[list[TickOrRound], Timing]:
    settle(job, case)
    load = OutsideLoad(*(each.process.pid for each in (job, *neighbours)))
    ticks = list(LiveSource(job.process.pid, case.watch_seconds or WATCH_SECONDS))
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


def stand_ins(case: Case, job: Job) -> dict[str, str]:
    packages, library = prefixes(interpreter(case.environment))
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
