"""Prints a Markdown table: `python -m benchmarks.deaths [--mode record|run] [WAY ...]`.

The memory limit needs a cgroup, and the full /dev/shm and disk need a private mount namespace.
The messages of CUDA, NCCL and Slurm are imitated. Every other death is real.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from benchmarks.accuracy import cgroups
from benchmarks.accuracy.case import Skipped
from trainmon.recording.reader import Recording
from trainmon.replay.files import load_report
from trainmon.schema.redaction import rewritten
from trainmon.schema.report import Report
from trainmon.schema.tick import Exit
from trainmon.session.watch import Watch

JOB = Path(__file__).with_name("job.py")
TRAINMON = [sys.executable, "-m", "trainmon"]
_TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
_ON_LOOPBACK = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
_ENVIRONMENT = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
_MEMORY = 900 << 20  # Bytes, of which torch takes about a third.
_PATIENCE = 120


class Death(NamedTuple):
    way: str
    title: str
    words: str | None
    """What the summary must hold. None for an end that is no crash."""
    ranked: bool = False
    small: str | None = None
    """The folder that gets a file system of 1 MB."""


DEATHS = [
    Death("host_memory", "Killed at its memory limit", "host memory ran out"),
    Death("allocation", "An allocation fails", "host memory ran out"),
    Death("gpu_memory", "Out of GPU memory (imitated)", "GPU ran out of memory"),
    Death("worker_killed", "A worker is killed", "worker was killed"),
    Death("shm_full", "/dev/shm is full", "/dev/shm", small="/dev/shm"),
    Death("gloo_timeout", "A gloo timeout", "collective timed out", ranked=True),
    Death("nccl_timeout", "An NCCL timeout (imitated)", "collective timed out"),
    Death("open_files", "Too many open files", "too many files"),
    Death("disk_full", "The disk is full", "disk", small="small"),
    Death("time_limit", "Slurm's time limit (imitated)", "time limit"),
    Death("worker_raises", "An exception in a worker", "KeyError"),
    Death("segfault", "A segmentation fault", "SIGSEGV"),
    Death("rank_raises", "Rank 1 raises", "Rank 1 failed first, with ValueError", ranked=True),
    Death("rank_killed", "Rank 1 is killed", "Rank 1 failed first", ranked=True),
    Death("caught", "No crash: it prints a traceback and exits", None),
    Death("interrupted", "No crash: Ctrl-C", None),
    Death("launcher_stopped", "No crash: SIGTERM to torchrun", None, ranked=True),
]


@contextlib.contextmanager
def command_for(death: Death, folder: Path, recording: Path) -> Iterator[list[str]]:
    launcher = [*_TORCHRUN, *_ON_LOOPBACK] if death.ranked else []
    command = [sys.executable, *launcher, str(JOB), death.way, str(recording)]
    if death.small:
        (folder / "small").mkdir()
        private = ["unshare", "--mount", "--propagation", "private"]
        if subprocess.run([*private, "true"], capture_output=True, check=False).returncode:
            raise Skipped("cannot make a mount namespace")
        mounting = f'mount -t tmpfs -o size=1m small {death.small} && exec "$@"'
        yield [*private, "sh", "-c", mounting, "sh", *command]
    elif death.way == "host_memory":
        with cgroups.new_group("memory") as group:
            cgroups.limit_memory(group, _MEMORY)
            yield ["sh", "-c", f'echo $$ > {group}/cgroup.procs; exec "$@"', "sh", *command]
    elif death.way == "time_limit":
        yield ["env", f"SLURM_JOB_END_TIME={time.time():.0f}", *command]
    else:
        yield command


def recorded(death: Death, mode: str, folder: Path) -> Path:
    """`record` attaches to a job whose standard error is a file. Under `run` it is a pipe."""
    recording = folder / "job.tmon"
    options: dict[str, Any] = {"cwd": folder, "env": _ENVIRONMENT, "stdout": subprocess.PIPE}
    quietly = {**options, "stderr": subprocess.STDOUT, "timeout": _PATIENCE}
    with command_for(death, folder, recording) as command:
        if mode == "run":
            subprocess.run([*TRAINMON, "run", "-o", recording, *command], check=False, **quietly)
            return recording
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(command, stderr=log, **options) as job,
        ):
            try:
                job.stdout.readline()
                watcher = [*TRAINMON, "record", str(job.pid), "-o", recording]
                subprocess.run(watcher, check=True, **quietly)
            finally:
                job.terminate()
    return recording


def without_status(path: Path) -> Report:
    """As before Linux 6.15, where a shell takes the exit status before trainmon can look."""
    recording, watch = Recording.open(path), Watch()
    for reading in recording.ticks(*recording.bounds()):
        watch.add(rewritten(reading, lambda v: replace(v, status=None) if type(v) is Exit else v))
    return watch.report()


def outcome(death: Death, report: Report) -> str:
    if death.words is None:
        return "**false alarm**" if report.verdict == "crashed" else "right"
    if report.verdict != "crashed":
        return "**missed**"
    if death.words not in report.summary:
        return "crashed, no cause"
    lines = enumerate(JOB.read_text().splitlines(), 1)
    marked = [number for number, line in lines if line.endswith(f"# {death.way}")]
    location = report.findings[0].location
    if not marked:
        return "named"
    return "named, with its line" if location and [location.line] == marked else "**wrong line**"


def cells(death: Death, mode: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            path = recorded(death, mode, Path(folder))
        except Skipped as reason:
            return [f"skipped: {reason}"] * (1 + (mode == "record"))
        reports = [load_report(path), *([without_status(path)] if mode == "record" else [])]
    for report in reports:
        print(f"{death.way}, {mode}: {report.verdict}: {report.summary}", file=sys.stderr)
    return [outcome(death, report) for report in reports]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mode", choices=["record", "run"])
    parser.add_argument("ways", nargs="*", metavar="WAY")
    given = parser.parse_args()
    if unknown := set(given.ways) - {each.way for each in DEATHS}:
        parser.error(f"{min(unknown)} is not one of {', '.join(each.way for each in DEATHS)}")
    titles = {
        "record": ["`record`, with a log", "The same, status unseen"],
        "run": ["`run`, a pipe"],
    }
    modes = [given.mode] if given.mode else list(titles)
    header = ["End", *(title for mode in modes for title in titles[mode])]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for death in DEATHS:
        if death.way in given.ways or not given.ways:
            row = [death.title, *(cell for mode in modes for cell in cells(death, mode))]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
