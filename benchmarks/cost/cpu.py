"""Each tool's steady CPU and memory. The tools take turns."""

import statistics
import time

import psutil

from benchmarks.cost import watchers
from benchmarks.cost.jobs import cpu_seconds, family, megabytes, started

ROUNDS = 3
_TRAINMON_SECONDS, _OTHERS_SECONDS = (16, 32), (2, 6)
"""To settle, and to be measured. trainmon's work comes in bursts, seconds apart."""


def spread(values, digits=1):
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def row(shape, rounds=ROUNDS):
    turns = {"trainmon": [], "py-spy": [], "TraceML": []}
    with started(shape) as plain, started(shape, by_traceml=True) as traced:
        for _ in range(rounds):
            plain.resume()
            with watchers.trainmon(plain.pid) as monitor:
                turns["trainmon"].append(_turn(monitor, *_TRAINMON_SECONDS))
            with watchers.py_spy(plain.pid) as sampler:
                turns["py-spy"].append(_turn(sampler, *_OTHERS_SECONDS))
            plain.pause()
            traced.resume()
            job = family(*traced.trainers())
            turns["TraceML"].append(_turn(psutil.Process(traced.pid), *_OTHERS_SECONDS, job))
            traced.pause()
    cells = (
        f"{spread([cpu for cpu, _ in each])}, {max(memory for _, memory in each):.0f} MB"
        for each in turns.values()
    )
    ours, theirs = (statistics.median(cpu for cpu, _ in turns[n]) for n in ("trainmon", "py-spy"))
    return f"| {shape.name} | {' | '.join(cells)} | 1/{theirs / ours:.0f} |"


def _turn(root, settling, seconds, without=frozenset()):
    time.sleep(settling)
    began, before = time.monotonic(), cpu_seconds(family(root) - without)
    time.sleep(seconds)
    used = cpu_seconds(family(root) - without) - before
    return 100 * used / (time.monotonic() - began), megabytes(family(root) - without)
