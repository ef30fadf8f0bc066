"""Attaches to jobs that have run for a while, and holds their past against their own timers.

python -m benchmarks.past [SECTION...]

It needs the environments that `make accuracy` makes.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trainmon.demo.launch import job_environment

_JOBS = Path(__file__).with_name("jobs")
_PYTHON = Path(__file__).parents[2] / ".accuracy/packages/bin/python"
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}
_CYCLES = 3  # Of training and a pause, before attaching.
_SNAPSHOT = 4  # Seconds, so that the answer is there within 5.
_STOPPED = 2.0  # Seconds, each time.
_PATIENCE = 100.0  # Seconds.
_KINDS = ("validation", "checkpoint")

Row = tuple[str, str, str]


class Job:
    def __init__(self, process: subprocess.Popen[bytes], truth: Path) -> None:
        self.process, self._truth = process, truth

    def timed(self, *kinds: str) -> list[tuple[float, float]]:
        lines = self._truth.read_text().split("\n")[:-1]
        return [(start, end) for kind, start, end in map(json.loads, lines) if kind in kinds]

    def run_until(self, cycles: float) -> None:
        deadline = time.monotonic() + _PATIENCE
        while len(self.timed("half")) <= 2 * cycles:
            if self.process.poll() is not None or time.monotonic() > deadline:
                output = self._truth.with_name("output").read_text(errors="replace")
                raise SystemExit(f"The job did not get there:\n{output[-2000:]}")
            time.sleep(0.05)

    def snapshot(self) -> Any:
        command = [sys.executable, "-m", "trainmon", "snapshot", str(self.process.pid)]
        command += ["--format", "json", "--duration", str(_SNAPSHOT)]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


@contextmanager
def running(folder: Path, script: str, *arguments: str) -> Iterator[Job]:
    (truth := folder / "truth").write_text("")
    command = [str(_PYTHON), str(_JOBS / script), "--truth", str(truth), *arguments]
    environment = os.environ | job_environment(gpus=False) | _OFFLINE
    with (folder / "output").open("ab") as output:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        yield Job(process, truth)
    finally:
        process.kill()
        process.wait()


def lost_share(name: str, job: Job) -> Row:
    """The truth is over the whole cycles from the first step to the last pause before attaching."""
    job.run_until(_CYCLES)
    pauses, began = job.timed(*_KINDS), job.timed("half")[0][0]
    truth = sum(end - start for start, end in pauses) / (pauses[-1][1] - began)
    report = job.snapshot()
    job.run_until(len(job.timed("half")) / 2)  # So that it is not killed while it saves.
    read = sum(row["share"] for row in report["breakdown"] if row["phase"] in _KINDS)
    logged = sorted(each["kind"] for each in report["events"] if each["source"] == "log")
    result = f"{read:.1%} for {truth:.1%}: {100 * abs(read - truth):.1f} points"
    result += f". From the log: {', '.join(logged) or 'nothing'}. Verdict: {report['verdict']}"
    return f"Share lost: {name}", result, "Within 3 points"


def false_findings(name: str, job: Job) -> Row:
    report = job.snapshot()
    found = [each["kind"] for each in report["findings"] if each["kind"] in _KINDS]
    result = f"{len(found)}, with {len(report['earlier'])} points of its past read"
    return f"Findings from the past: {name}", result, "0"


def fresh_and_resumed(name: str, script: str, folder: Path, *options: str) -> Iterator[Row]:
    """The resumed run pauses for longer, so that the earlier one's records would mislead."""
    with running(folder, script, "--batches", "100", "--ballast", "40", *options) as job:
        yield lost_share(f"{name}, fresh", job)
    with running(
        folder, script, "--batches", "200", "--ballast", "40", "--resume", *options
    ) as job:
        yield lost_share(f"{name}, resumed", job)


def restarted(name: str, script: str, folder: Path, *options: str) -> Iterator[Row]:
    with running(folder, script, "--ballast", "40", "--resume", *options) as job:
        job.run_until(1)
        yield false_findings(f"{name}, restarted without pauses among the old records", job)


def plain(folder: Path) -> Iterator[Row]:
    yield from fresh_and_resumed("plain loop with TensorBoard", "plain_loop.py", folder)
    yield from restarted("plain loop", "plain_loop.py", folder)


def text(folder: Path) -> Iterator[Row]:
    with running(folder, "plain_loop.py", "--batches", "150", "--text") as job:
        yield lost_share("plain loop with a text log, fresh", job)


def trainer(folder: Path) -> Iterator[Row]:
    yield from fresh_and_resumed("Trainer", "hf_trainer.py", folder)
    yield from restarted("Trainer", "hf_trainer.py", folder)


def lightning(folder: Path) -> Iterator[Row]:
    yield from fresh_and_resumed("Lightning", "lightning_fit.py", folder)


def disturbed(folder: Path) -> Iterator[Row]:
    """Each validates on one batch and saves a small file, so that its log does name pauses."""
    options = "--batches", "1"
    with running(folder, "plain_loop.py", *options) as job:
        for cycles in (0.5, 1, 2, 2.5):
            job.run_until(cycles)
            job.process.send_signal(signal.SIGSTOP)
            time.sleep(_STOPPED)
            job.process.send_signal(signal.SIGCONT)
        job.run_until(_CYCLES)
        yield false_findings("plain loop, stopped four times", job)
    with running(folder, "plain_loop.py", *options) as job:
        for cycles in (0.5, 2.5):
            job.run_until(cycles)
            with neighbour_of(job):
                job.run_until(cycles + 1)
        yield false_findings("plain loop, twice crowded on its core", job)


@contextmanager
def neighbour_of(job: Job) -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    neighbour = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        for pid in (neighbour.pid, job.process.pid):
            os.sched_setaffinity(pid, {max(cores)})
        yield
    finally:
        neighbour.kill()
        neighbour.wait()
        os.sched_setaffinity(job.process.pid, cores)


SECTIONS: dict[str, Callable[[Path], Iterator[Row]]] = {
    each.__name__: each for each in (plain, text, trainer, lightning, disturbed)
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Prints a Markdown table.")
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}")
    sections = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    # So that the job is ended too.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    print("| Measure | Result | Target |\n|---|---|---|")
    for section in sections:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
            for row in SECTIONS[section](Path(folder)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
