"""`make top-cost`: the screen of `trainmon top` on 16 jobs that mostly wait, two to a GPU.

It needs tmux and a C compiler, and a host without other training jobs.
"""

import argparse
import contextlib
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.cost.watchers import NOW, folder_of
from tests.support.crowd import SIXTEEN, crowd
from tests.support.processes import TRAINMON, wait_until
from tests.support.terminal import Terminal

SIZE = 160, 45
LOOK_EVERY, GIVE_UP_AFTER = 0.5, 300


class Meter:
    """Of trainmon and its py-spy runs."""

    def __init__(self, process):
        self._process = process
        self.most_resident = self.most_in_all = 0

    def cpu_time(self):
        total = sum(self._process.cpu_times()[:4])
        for child in self._process.children():
            with contextlib.suppress(psutil.Error):
                total += sum(child.cpu_times()[:2])
        return total

    def note_memory(self):
        """py-spy's runs share their code, so they count by their proportional share of it."""
        resident = in_all = self._process.memory_info().rss
        for child in self._process.children():
            with contextlib.suppress(psutil.Error):
                if child.name() == "py-spy":  # Until then it is a fork, with our pages.
                    in_all += child.memory_full_info().pss
        self.most_resident = max(self.most_resident, resident)
        self.most_in_all = max(self.most_in_all, in_all)


def verdicts_on(screen, jobs):
    """By PID, of those that have one."""
    header = next((line for line in screen.splitlines() if "Verdict" in line), None)
    found = {}
    for job in jobs if header else ():
        if row := re.search(rf"(?m)^ [ ▶] +{job.pid}  .*", screen):
            found[job.pid] = row[0][header.index("Verdict") :].split("  ")[0]
    return {pid: verdict for pid, verdict in found.items() if verdict != "…"}


def measure(terminal, jobs, steady_seconds):
    began = time.monotonic()
    process = wait_until(psutil.Process(terminal.pid).children, "trainmon to start")[0]
    meter = Meter(process)
    while len(verdicts := verdicts_on(terminal.screen(), jobs)) < len(jobs):
        assert time.monotonic() - began < GIVE_UP_AFTER, terminal.screen()
        meter.note_memory()
        time.sleep(LOOK_EVERY)
    first_round, used = time.monotonic() - began, meter.cpu_time()
    print(f"Every verdict after {first_round:.0f} s, at {used / first_round:.1%} of a core")
    habits = (habit for habit, _ in SIXTEEN)
    pairs = Counter(zip(habits, (verdicts[job.pid] for job in jobs), strict=True))
    for (habit, verdict), count in pairs.items():
        print(f"  {count} with the habit {habit!r}: {verdict}")
    began = time.monotonic()
    while (seconds := time.monotonic() - began) < steady_seconds:
        meter.note_memory()
        time.sleep(LOOK_EVERY)
    print(f"The next {seconds:.0f} s: {(meter.cpu_time() - used) / seconds:.2%} of a core")
    print(f"Most memory: {meter.most_resident / 1e6:.0f} MB, ", end="")
    print(f"and {meter.most_in_all / 1e6:.0f} MB with py-spy")
    print(f"At the end: {process.num_threads()} threads and {process.num_fds()} open files")
    print(terminal.screen().rstrip())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steady", type=float, default=600, metavar="SECONDS")
    options = parser.parse_args()
    code = {"PYTHONPATH": folder_of(NOW)}
    with crowd(SIXTEEN) as (jobs, host), tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(Path(folder), [*TRAINMON, "top"], SIZE, host | code)
        try:
            measure(terminal, jobs, options.steady)
        finally:
            terminal.close()


if __name__ == "__main__":
    main()
