"""How much each tool slows a job.

The machine's speed drifts by more than that, so watched and unwatched slices alternate.
"""

import contextlib
import math
import statistics
import time

import psutil

from benchmarks.cost import watchers
from benchmarks.cost.jobs import cpu_seconds, family, started
from trainmon.probes.budget import DEFAULT
from trainmon.probes.clock import cpu_time_of

HEADER = "Job", "Watched by", "Fewer steps", "Less time on a core"
_OUR_PAIRS, _OTHERS_PAIRS = 24, 5
_SLICE, _SETTLING, _FIRST_LOOK = 0.5, 0.1, 14


def rows(shape, traceml):
    copy = started(shape, by_traceml=True) if traceml else contextlib.nullcontext()
    with started(shape) as plain, copy as traced:

        @contextlib.contextmanager
        def by_traceml():
            plain.pause()
            traced.resume()
            yield traced
            traced.pause()
            plain.resume()

        @contextlib.contextmanager
        def by_py_spy():
            # Suspended, it would leave the job stopped, so each slice has its own.
            with watchers.py_spy(plain.pid):
                yield plain

        @contextlib.contextmanager
        def by_trainmon():
            _to_all(monitor, psutil.Process.resume)
            yield plain
            _to_all(monitor, psutil.Process.suspend)

        plain.resume()
        # It is suspended half of the time, and makes up for that, so it gets half the budget.
        with watchers.trainmon(plain.pid, f"--budget={50 * DEFAULT}") as watcher:
            monitor = watcher.process
            time.sleep(_FIRST_LOOK)
            _to_all(monitor, psutil.Process.suspend)
            before = cpu_seconds(family(monitor))
            ours = _compared(plain, by_trainmon, _OUR_PAIRS)
            load = (cpu_seconds(family(monitor)) - before) / (_OUR_PAIRS * (_SLICE + _SETTLING))
            _to_all(monitor, psutil.Process.resume)
        yield shape.name, f"trainmon, at {load:.1%} of a core", *ours
        yield shape.name, "py-spy", *_compared(plain, by_py_spy, _OTHERS_PAIRS)
        if traceml:
            yield shape.name, "TraceML", *_compared(plain, by_traceml, _OTHERS_PAIRS)


def _to_all(monitor, action):
    action(monitor)
    for each in monitor.children():
        with contextlib.suppress(psutil.NoSuchProcess):
            action(each)


def _compared(plain, watched, pairs):
    losses = []
    for pair in range(pairs):
        slices = {}
        for is_watched in (True, False)[:: 1 if pair % 2 else -1]:
            with watched() if is_watched else contextlib.nullcontext(plain) as job:
                slices[is_watched] = _slice(job)
        losses.append([1 - on / off for on, off in zip(slices[True], slices[False], strict=True)])
    return [_with_margin(each) for each in zip(*losses, strict=True)]


def _slice(job):
    """The step rate, and the share of time in which the trainer's threads had a core."""
    time.sleep(_SETTLING)
    pid = job.trainers()[0].pid
    began, used, (steps, stamp, _) = time.monotonic(), cpu_time_of(pid), job.progress()
    time.sleep(_SLICE)
    running = (cpu_time_of(pid) - used) / (time.monotonic() - began)
    later_steps, later_stamp, _ = job.progress()
    return (later_steps - steps) / (later_stamp - stamp), running


def _with_margin(losses):
    """Half a 95% interval, by Student's t."""
    factor = 1.96 + 2.4 / (len(losses) - 2)
    margin = factor * statistics.stdev(losses) / math.sqrt(len(losses))
    return f"{100 * statistics.fmean(losses):.1f}% ± {100 * margin:.1f}"
