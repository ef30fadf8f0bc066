"""Ends the recording of `trainmon run -- srun` if Slurm kills its recorder.

When Slurm ends a job, the batch script's shell dies of SIGTERM, and all that it started is then
killed at once. A step of its own, as the collector is, has some more seconds.
"""

import logging
import math
import os
import time
from pathlib import Path

from msgspec.structs import replace

from trainmon.errors import UserError
from trainmon.launch.admission import being_written
from trainmon.probes.clock import now
from trainmon.probes.linux import procfs
from trainmon.probes.linux.ending import EndingProbe
from trainmon.probes.linux.target import Target
from trainmon.recording.format import Refused
from trainmon.recording.reader import Recording
from trainmon.recording.sink import FileSink
from trainmon.recording.writer import Writer
from trainmon.schema.round import Round
from trainmon.schema.tick import Exit

_log = logging.getLogger(__name__)
_FOR_THE_KILL, _LOOK_EVERY = 0.5, 0.05  # Seconds. Slurm signals one step after the other.
_MOMENT = 0.001  # Seconds. No two rounds may have the same time.


class StandIn:
    """For the collector that runs on the recorder's node."""

    def __init__(self, recorder: Target, first: Path) -> None:
        self._recorder, self._first, self._path = recorder, first, first
        # The recorder's standard error is the batch script's, to which Slurm adds its reason.
        self._ending = EndingProbe(recorder)

    @staticmethod
    def option(first: Path) -> list[str]:
        """In the recorder, whose first file is `first`."""
        return ["--stand-in", f"{os.getpid()}:{first}"]

    @classmethod
    def parse(cls, text: str) -> "StandIn | None":
        pid, _, path = text.partition(":")
        stat = procfs.stat(int(pid))
        return cls(Target(int(pid), stat.started), Path(path)) if stat else None

    def watch(self) -> None:
        """Once a tick."""
        self._ending.watch()
        path = being_written(self._first, self._recorder.pid)
        if self._recorder.alive():
            self._path = path

    def take_over_if_killed(self) -> None:
        state = self._ending.exit().slurm_state
        deadline = now() + _FOR_THE_KILL
        while state and self._recorder.alive() and now() < deadline:
            time.sleep(_LOOK_EVERY)
        if state and not self._recorder.alive() and self._path.is_file():
            try:
                add_the_end(self._path, state)
            except (OSError, Refused, UserError):
                _log.debug("Ending the recording failed", exc_info=True)


def add_the_end(path: Path, slurm_state: str) -> None:
    """Leaves a recording as it is if it was finished."""
    recording = Recording.open(path)
    scanner = recording.scan(math.nextafter(recording.bounds()[1], -math.inf), ticks=True)
    rounds = [each for each in scanner if isinstance(each, Round)]
    if scanner.finished or not rounds:
        return
    last, header = rounds[-1], recording.header
    nodes = tuple(replace(node, ticks=(), state="ended", job_gone=True) for node in last.nodes)
    exit = Exit(None, None, slurm_state=slurm_state)
    sink = FileSink(os.open(path, os.O_WRONLY | os.O_APPEND), str(path))
    writer = Writer(sink, header.code_root, began=header.began)
    writer.add(replace(last, time=last.time + _MOMENT, nodes=nodes, ended=True, exit=exit))
    writer.finish()
    sink.close()
