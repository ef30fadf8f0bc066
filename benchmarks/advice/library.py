"""Starts one library's script, has it train, and reads it with trainmon's probes."""

import json
import os
import select
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.advice.case import Case, Failed, Json, Outcome, Seen
from tests.support.torchrun import signal_all
from trainmon.demo.launch import job_environment
from trainmon.lifetime import die_with_parent
from trainmon.probes.budget import Budget
from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.interpreter import find_interpreter
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import Target
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.construction import Construction
from trainmon.probes.training.model import ModelReader
from trainmon.probes.training.probe import ProgressProbe
from trainmon.schema.model_reading import ModelReading
from trainmon.schema.report import Action
from trainmon.schema.samples import Frame

_JOBS = Path(__file__).resolve().parent / "jobs"
_PATIENCE = 120  # Seconds. The first answer waits for the imports.
_LOOKS = 30  # A model counts only once it has been seen several times.
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "YOLO_OFFLINE": "true"}


class Library:
    def __init__(self, process: "subprocess.Popen[bytes]", folder: Path) -> None:
        self._process, self._folder = process, folder

    def watch(self, case: Case) -> tuple[Seen, Outcome]:
        """Runs the job as it is. It stands still in its first backward pass while it is read."""
        held = self._start(case, None, None, hold=True)
        model = None
        if held.get("in_forward"):
            model = _model_in(held["pid"])
            held = self._ask("\n")
        try:
            seen = _look_at(held)._replace(model=model)
        finally:
            outcome = self._ask("\n")
        return seen, Outcome(**outcome)

    def train(self, case: Case, action: Action | None, checkpoint: str | None = None) -> Outcome:
        return Outcome(**self._start(case, action, checkpoint, hold=False))

    def _start(self, case: Case, action: Action | None, checkpoint: str | None, hold: bool) -> Json:
        settings, saved = (action.settings, action.saved_settings) if action else (None, None)
        command = {
            "job": case.job,
            "arguments": case.arguments | (settings or {}),
            "saved": (checkpoint and saved) or {},
            "folder": tempfile.mkdtemp(dir=self._folder),
            "resume_from": checkpoint,
            "hold": hold,
        }
        return self._ask(json.dumps(command) + "\n")

    def _ask(self, line: str) -> Json:
        self._process.stdin.write(line.encode())
        is_ready = select.select([self._process.stdout], [], [], _PATIENCE)[0]
        if not (is_ready and (answer := self._process.stdout.readline())):
            output = (self._folder / "output").read_text(errors="replace")
            raise RuntimeError(f"The job did not answer. It printed:\n{output[-1500:]}")
        fields = json.loads(answer)
        if "error" in fields:
            raise Failed(fields["error"])
        return fields


@contextmanager
def started(python: Path, script: str) -> Iterator[Library]:
    with (
        tempfile.TemporaryDirectory(prefix="trainmon-advice-") as folder,
        open(f"{folder}/output", "w") as output,
    ):
        homes = dict.fromkeys(["TMPDIR", "KERAS_HOME", "YOLO_CONFIG_DIR", "HF_HOME"], folder)
        variables = _OFFLINE | homes | {"KERAS_BACKEND": "torch", "OMP_NUM_THREADS": "1"}
        variables["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # mmengine cannot resume otherwise.
        with subprocess.Popen(
            [python, _JOBS / script],
            bufsize=0,
            cwd=folder,
            env=os.environ | job_environment(gpus=False) | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            start_new_session=True,
            preexec_fn=die_with_parent,
        ) as process:
            try:
                yield Library(process, Path(folder))
            finally:
                signal_all(process.pid, signal.SIGKILL)


def _model_in(pid: int) -> ModelReading | None:
    reader = ModelReader(pid, find_interpreter(pid))
    for _ in range(_LOOKS):
        with suppress(Unreadable):
            reader.look()
    return reader.reading()


def _look_at(held: Json) -> Seen:
    target, stop = Target(held["pid"], procfs.stat(held["pid"]).started), threading.Event()
    source, deadline = SourceReader(target), time.monotonic() + _PATIENCE
    probe = ProgressProbe(target, source, stop, Budget(dense=True))
    while probe.setup is None and time.monotonic() < deadline:
        time.sleep(0.02)
    stop.set()
    if probe.setup is None:
        raise Failed("its setup was not read")
    counters = probe.take().counters[-1].counters
    loader = next((each.loader for each in reversed(counters) if each.loader), None)
    interpreter = find_interpreter(target.pid)
    frames = Frames(interpreter.objects)
    main = frames.of_thread(interpreter.threads()[0])
    flag = Construction(frames, main, source).workers_flag
    stacks = (tuple(Frame(*each) for each in held[name]) for name in ("stack", "loading"))
    return Seen(probe.setup, loader, flag, counters, *stacks)
