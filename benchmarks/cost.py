"""Measures trainmon's own CPU time, its samplers included, and the time to its first verdict.

The job is the default demo. Run it with `make cost`.
"""

import os
import statistics
import time

from trainmon.demo.launch import running
from trainmon.demo.scenarios import DEFAULT, SCENARIOS
from trainmon.sources.live import LiveSource
from trainmon.watch.job import LIVE_WINDOW, Watch

ROUNDS = 3
PERIODS = ((0, 5), (5, 15), (15, 60))


def watch_once(pid):
    watch = Watch(LIVE_WINDOW)
    began, first_verdict, used = time.monotonic(), None, []
    for tick in LiveSource(pid, PERIODS[-1][1]):
        watch.add(tick)
        if watch.report().findings and first_verdict is None:
            first_verdict = time.monotonic() - began
        used.append((time.monotonic() - began, sum(os.times()[:4])))

    def share(start, end):
        before, after = (min(used, key=lambda each: abs(each[0] - at)) for at in (start, end))
        return 100 * (after[1] - before[1]) / (after[0] - before[0])

    return first_verdict, *(share(*period) for period in PERIODS)


def main():
    with running(SCENARIOS[DEFAULT], fixed=False) as pid:
        rounds = [watch_once(pid) for _ in range(ROUNDS)]
    names = ["first verdict, s", *(f"CPU from {a} to {b} s, % of a core" for a, b in PERIODS)]
    for name, values in zip(names, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(values):.1f} ({min(values):.1f} to {max(values):.1f})")


if __name__ == "__main__":
    main()
