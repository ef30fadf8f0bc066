"""The first ten seconds of `record`, from the start of its process, beside the last release."""

import statistics
import time

from benchmarks.cost import watchers
from benchmarks.cost.cpu import spread
from benchmarks.cost.jobs import Shape, cpu_seconds, family, started
from benchmarks.cost.recorded import Recorded
from trainmon.demo.launch import running
from trainmon.demo.scenarios import DEFAULT, SCENARIOS

HEADER = "Job", "Watched by", "CPU, s", "Ratio", "Samples/s", "Not sampled", "Verdict"
_SECONDS = 10


def rows(rounds):
    with started(Shape("4 workers")) as job:
        job.resume()
        yield from _rows_of("Never waits", job.pid, rounds)
    with running(SCENARIOS[DEFAULT], fixed=False) as pid:
        yield from _rows_of("Waits for its workers", pid, rounds)


def _rows_of(job_name, pid, rounds):
    """The samples and the verdict are those of the last round."""
    used = {watchers.NOW: [], watchers.RELEASE: []}
    for _ in range(rounds):
        with watchers.both_versions(pid) as both:
            time.sleep(_SECONDS)
            for name, each in both.items():
                used[name].append(cpu_seconds(family(each.process)))
            recordings = {name: Recorded(each) for name, each in both.items()}
    for name, recorded in recordings.items():
        pairs = zip(used[name], used[watchers.RELEASE], strict=True)
        ratio = statistics.median(own / released for own, released in pairs)
        samples = recorded.rates(), f"{recorded.unsampled():.1%}"
        verdict = recorded.digests[-1].verdict
        yield job_name, name, spread(used[name], digits=2), f"{ratio:.2f}", *samples, verdict
