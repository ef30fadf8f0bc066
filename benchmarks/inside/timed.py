"""Runs the timed job, and watches it with trainmon or with the model's reader alone."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trainmon.probes.cpython.interpreter import find_interpreter
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.training.model import ModelReader
from trainmon.schema.model_reading import ModelReading

SCRIPT = Path(__file__).resolve().parent / "jobs" / "timed_model.py"
Json = dict[str, Any]
Row = tuple[str, str, str]
"""What was measured, the result, and its target."""
_PATIENCE = 90


class TimedJob:
    def __init__(self, process: "subprocess.Popen[bytes]", output: Path) -> None:
        self.pid, self._process, self._output = process.pid, process, output

    def latest(self) -> Json:
        deadline = time.monotonic() + _PATIENCE
        while len(lines := self._output.read_text().split("\n")) < 2:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self._process.args!r} took no step")
            time.sleep(0.05)
        return dict(json.loads(lines[-2]))

    def since(self, before: Json) -> Json:
        """How far each of its timers and counters has come."""
        after = self.latest()
        return {k: v - before.get(k, 0) for k, v in after.items() if isinstance(v, int | float)}

    def snapshot(self, seconds: int = 10) -> tuple[Json, Json]:
        """The report, and the job's own measurements over the same time."""
        before = self.latest()
        command = [sys.executable, "-m", "trainmon", "snapshot", str(self.pid), "--format", "json"]
        report = json.loads(subprocess.check_output([*command, "--duration", str(seconds)]))
        return report, self.since(before)

    def reader(self) -> ModelReader:
        interpreter = find_interpreter(self.pid)
        assert interpreter
        return ModelReader(self.pid, interpreter)


@contextmanager
def running(*arguments: str, python: Path | str = sys.executable) -> Iterator[TimedJob]:
    with tempfile.NamedTemporaryFile() as output:
        process = subprocess.Popen([python, SCRIPT, *arguments], stdout=output)
        try:
            (job := TimedJob(process, Path(output.name))).latest()
            yield job
        finally:
            process.kill()
            process.wait()


def read(reader: ModelReader, looks: int) -> ModelReading:
    """Once that many looks have found a forward pass."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        for _ in range(10):
            with suppress(Unreadable):
                reader.look()
            time.sleep(0.003)
        if (reading := reader.reading()) and reading.looks >= looks:
            return reading
    raise RuntimeError("No model was read")
