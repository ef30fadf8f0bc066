"""Watches a case's job, and times a twin that follows the first action."""

import json
import time
from bisect import bisect_left
from contextlib import ExitStack

from benchmarks.accuracy.capture import WATCH_SECONDS, stand_ins
from benchmarks.accuracy.case import REPOSITORY
from benchmarks.accuracy.environments import interpreter
from benchmarks.accuracy.neutral import neutral
from benchmarks.accuracy.outside_load import OutsideLoad
from benchmarks.accuracy.packages import photos
from benchmarks.accuracy.packages.case import Options, PackageCase
from benchmarks.accuracy.packages.following import changes_for, first_action
from benchmarks.accuracy.packages.storage import Capture, Truth, Twin, report_of
from benchmarks.accuracy.planted import planted_lines
from benchmarks.accuracy.running import WARM_SECONDS, Job, JobFailed, started
from trainmon.probes.clock import now
from trainmon.sources.live import LiveSource
from trainmon.sources.redacted import Redacted

_TWIN_SECONDS = 4
_LONGEST_CYCLE = 2000
"""In steps. A pause that is rarer than this is switched off."""


def capture(case: PackageCase) -> Capture:
    interpreter("packages")
    photos.create_missing()
    with ExitStack() as stack:
        # Both import at once. The twin then sleeps until it is given its options.
        twin = stack.enter_context(started(case.job)) if case.kind else None
        job = stack.enter_context(started(case.job))
        if twin:
            output = twin.folder / "output"
            twin.wait_until(lambda _: b"Waiting for options" in output.read_bytes(), "import")
        _train(job, case.options)
        load = OutsideLoad(job.process.pid)
        ticks = list(Redacted(LiveSource(job.process.pid, WATCH_SECONDS)))
        if ticks[-1].ended:
            raise JobFailed("The job ended while it was watched.")
        start, end, outside_cores = ticks[0].time, ticks[-1].time, load.cores()
        job.wait_for_step_after(end)
        rate = _steady_rate(job, _cycle(case, case.options), start, end)
        job.end()
        ticks, timed_twin = neutral(ticks, stand_ins(case.job, job)), None
        if twin:
            report = report_of(ticks)
            changes = changes_for(case, report)
            action = first_action(report) if changes else None
            twin_rate, twin_outside = _time_twin(twin, case, case.options | (changes or case.fix))
            timed_twin = Twin(action, changes or case.fix, round(twin_rate / rate, 3))
            outside_cores = max(outside_cores, twin_outside)
        phases = job.timeline.phase_shares(start, end)
        truth = Truth(
            script=f"/repo/{case.job.script.relative_to(REPOSITORY)}",
            lines=planted_lines(case.job.script, case.markers),
            steps_per_second=round(job.timeline.step_rate(start, end), 3),
            cost=phases.get(case.timed_phase, 0.0) if case.kind else None,
            twin=timed_twin,
            outside_cores=outside_cores,
        )
    return Capture(truth, ticks)


def _train(job: Job, options: Options) -> None:
    job.process.stdin.write(json.dumps(options | {"data": str(photos.DATA)}).encode() + b"\n")
    job.process.stdin.flush()
    job.wait_for_training()
    time.sleep(WARM_SECONDS)


def _time_twin(twin: Job, case: PackageCase, options: Options) -> tuple[float, float]:
    """Its step rate, and the cores that other programs used."""
    _train(twin, options)
    start, load = now(), OutsideLoad(twin.process.pid)
    time.sleep(_TWIN_SECONDS)
    return _steady_rate(twin, _cycle(case, options), start, now()), load.cores()


def _cycle(case: PackageCase, options: Options) -> int:
    steps = int(options[case.interval]) if case.interval else case.cycle
    return steps if steps <= _LONGEST_CYCLE else 1


def _steady_rate(job: Job, cycle: int, start: float, end: float) -> float:
    """Over whole cycles, so that each pause counts at its true weight. It waits for one."""
    job.wait_until(lambda steps: len(steps) > bisect_left(steps, start) + cycle, "go on stepping")
    steps = job.timeline.steps()
    first = bisect_left(steps, start)
    count = max(1, (bisect_left(steps, end) - 1 - first) // cycle) * cycle
    return count / (steps[first + count] - steps[first])
