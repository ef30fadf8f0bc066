"""How long a user waits: for the first verdict, for the help and for the list of jobs."""

import subprocess
import time

from benchmarks.cost.cpu import spread
from tests.support.processes import TRAINMON
from trainmon.demo.launch import running
from trainmon.demo.scenarios import DEFAULT, SCENARIOS

HEADER = "Wait", "Seconds"
_ROUNDS = 5


def rows():
    with running(SCENARIOS[DEFAULT], fixed=False) as pid:
        waits = {
            "`attach` to the first right verdict": lambda: _first_verdict(pid),
            "`--help`": lambda: _run("--help"),
            "`ps`": lambda: _run("ps"),
        }
        for name, wait in waits.items():
            yield name, spread([wait() for _ in range(_ROUNDS)], digits=2)


def _run(*arguments):
    began = time.monotonic()
    subprocess.run([*TRAINMON, *arguments], stdout=subprocess.DEVNULL, check=True)
    return time.monotonic() - began


def _first_verdict(pid):
    began = time.monotonic()
    with subprocess.Popen([*TRAINMON, "attach", str(pid)], stdout=subprocess.PIPE) as monitor:
        next(line for line in monitor.stdout if b" slow_workers: " in line)
        monitor.kill()
        return time.monotonic() - began
