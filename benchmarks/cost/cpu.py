"""Each tool's steady CPU and memory."""

import statistics
import time

import psutil

from benchmarks.cost import watchers
from benchmarks.cost.jobs import cpu_seconds, family, megabytes, started
from benchmarks.cost.recorded import Recorded, listed

HEADER = "Job", "Watched by", "CPU, %", "Memory, MB", "Samples/s", "Verdicts"
CALM_FROM = 16
_OTHERS_SECONDS = 1, 3
"""To settle, and to be measured."""


def spread(values, digits=1):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def rows(shape, seconds, traceml, since=CALM_FROM):
    """trainmon's work comes in bursts 18 s apart, so `seconds` is a multiple of that."""
    with started(shape) as job:
        job.resume()
        with watchers.both_versions(job.pid) as both:
            used = usage({name: each.process for name, each in both.items()}, since, seconds)
            for name, recorded in {name: Recorded(each) for name, each in both.items()}.items():
                verdicts = listed(recorded.verdicts(since))
                yield shape.name, name, *used[name], recorded.rates(CALM_FROM), verdicts
        with watchers.py_spy(job.pid) as sampler:
            used = usage({"py-spy": sampler.process}, *_OTHERS_SECONDS)
            yield shape.name, "py-spy", *used["py-spy"], "-", "-"
    if traceml:
        with started(shape, by_traceml=True) as job:
            job.resume()
            trainers = family(*job.trainers())
            used = usage({"TraceML": psutil.Process(job.pid)}, 2, 8, without=trainers)
            yield shape.name, "TraceML", *used["TraceML"], "-", "-"


def usage(roots, settling, seconds, without=frozenset()):
    """The percentage of a core and the megabytes of each tree of processes."""

    def cpu():
        return {name: cpu_seconds(family(root) - without) for name, root in roots.items()}

    time.sleep(settling)
    began, before = time.monotonic(), cpu()
    time.sleep(seconds)
    after, passed = cpu(), time.monotonic() - began
    return {
        name: (
            f"{100 * (after[name] - before[name]) / passed:.2f}",
            f"{megabytes(family(root) - without):.0f}",
        )
        for name, root in roots.items()
    }
