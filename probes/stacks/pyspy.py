"""Runs the py-spy binary. All sampling is `--nonblocking`: its default mode stops the job."""

import os
import re
import selectors
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from trainmon.lifetime import die_with_parent
from trainmon.probes.clock import cpu_time_of, now
from trainmon.probes.guard import Unavailable
from trainmon.schema.tick import NATIVE_LIMIT

_GRACE = 5.0
_LOGGED = re.compile(r"(?m)^\[\S+ (WARN|ERROR) .*\n?")
_MOST_OUTPUT = 64 << 20
# Worked out here, since the first use of sysconfig is not safe on several threads at once.
_FOLDERS = (
    os.path.dirname(sys.executable),
    sysconfig.get_path("scripts"),
    sysconfig.get_path("scripts", "posix_user"),
)


class Run(NamedTuple):
    pid: int
    output: bytes
    errors: str
    launched: float
    start: float
    """When it had found the interpreter, and began to sample."""
    end: float
    clock_offset: float
    """The time of day, by which it logs, less our clock."""
    cpu_time: float
    start_cost: float | None
    """The part of `cpu_time` before `start`."""
    interrupted: bool
    rate: int = 0
    reads: int = 0

    @property
    def complaint(self) -> str:
        """Its error message, without its log."""
        return _LOGGED.sub("", self.errors)


def find_binary() -> str:
    """Looks beside the interpreter first: under pipx, sudo or ssh that is not on PATH."""
    binary = shutil.which("py-spy", path=os.pathsep.join((*_FOLDERS, os.environ.get("PATH", ""))))
    if binary is None:
        raise Unavailable("py-spy is not installed: run `pip install py-spy` beside trainmon.")
    return binary


class PySpy:
    """One run at a time, from one long-lived thread: py-spy dies with the thread that starts it."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._lock = threading.Lock()
        self._pid: int | None = None
        self._interrupted = False

    def record(self, pid: int, rate: int, seconds: int, *, of_the_gil: bool = False) -> Run:
        which = ("--gil", "--format=speedscope")
        which = which if of_the_gil else ("--idle", "--format=chrometrace")
        # A bare container has no /dev/stdout, and root would create a file of that name.
        output = ("--threads",) * (not of_the_gil) + ("--output", "/proc/self/fd/1")
        pace = ("--rate", str(rate), "--duration", str(seconds))
        arguments = ("record", "--nonblocking", *which, *output, *pace)
        run = self._run(arguments, pid, 2 * seconds + _GRACE)
        # `--duration` counts reads, and py-spy drops the last of them.
        cut_short = b"Stopped sampling" in run.output
        reads = round(rate * (run.end - run.start)) if cut_short else rate * seconds - 1
        # If we were suspended meanwhile, py-spy ended long before we saw it.
        return run._replace(rate=rate, reads=reads, end=min(run.end, run.start + 3 * seconds))

    def dump_native(self, pid: int) -> Run:
        """Pauses the job. The kernel ends an overdue py-spy, even if we are suspended by then."""

        def with_a_time_limit() -> None:
            die_with_parent()
            signal.alarm(NATIVE_LIMIT)

        return self._run(("dump", "--native", "--json"), pid, NATIVE_LIMIT, with_a_time_limit)

    def interrupt(self) -> None:
        """Ends the current run early. py-spy still writes what it has."""
        with self._lock:
            if self._pid is not None:
                self._interrupted = True
                os.kill(self._pid, signal.SIGINT)

    def _run(
        self,
        arguments: Sequence[str],
        pid: int,
        patience: float,
        before_exec: Callable[[], None] = die_with_parent,
    ) -> Run:
        start, start_cost = now(), None

        def on_first_output() -> None:
            """py-spy announces that it has begun to sample."""
            nonlocal start, start_cost
            start, start_cost = now(), cpu_time_of(child.pid)

        with subprocess.Popen(
            [find_binary(), *arguments, "--full-filenames", "--pid", str(pid)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "RUST_BACKTRACE": "0", "RUST_LOG": "py_spy=warn"},
            start_new_session=True,
            preexec_fn=before_exec,
        ) as child:
            launched = now()
            with self._lock:
                self._pid, self._interrupted = child.pid, False
            if self._stop.is_set():
                self.interrupt()
            streams = _read_streams(child, start + patience, on_first_output)
            # Forget the PID before reaping frees it, so that no stranger gets our signal.
            with self._lock:
                self._pid = None
            os.kill(child.pid, signal.SIGKILL)
            _, child.returncode, usage = os.wait4(child.pid, 0)
        if streams is None:
            raise Unavailable("py-spy did not finish, so it was ended.")
        output, errors = streams
        cpu_time = usage.ru_utime + usage.ru_stime
        said = errors.decode(errors="replace")
        if (number := os.WTERMSIG(child.returncode)) not in (0, signal.SIGKILL):
            said = said.strip() or f"it was ended by signal {number}"
        times = launched, start, now(), time.time() - now()
        return Run(pid, output, said, *times, cpu_time, start_cost, self._interrupted)


def _read_streams(
    child: "subprocess.Popen[bytes]", deadline: float, on_first_output: Callable[[], None]
) -> tuple[bytes, bytes] | None:
    """`communicate` would reap the child, and with it the record of its CPU time."""
    output, errors = bytearray(), bytearray()
    with selectors.DefaultSelector() as selector:
        for stream, buffer in ((child.stdout, output), (child.stderr, errors)):
            assert stream is not None
            selector.register(stream, selectors.EVENT_READ, buffer)
        while selector.get_map():
            ready = selector.select(deadline - now())
            if not ready or len(output) + len(errors) > _MOST_OUTPUT:
                return None
            for key, _ in ready:
                if data := os.read(key.fd, 1 << 16):
                    if key.data is output and not output:
                        on_first_output()
                    key.data.extend(data)
                else:
                    selector.unregister(key.fileobj)
    return bytes(output), bytes(errors)
