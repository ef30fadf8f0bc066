"""Runs the user's --on-finding command."""

import os
import subprocess
import threading
import time

from trainmon.render.formats import render
from trainmon.schema.report import Kind, Report

_NEW_AGAIN_AFTER = 600.0
"""A finding at its threshold comes and goes, and must not page anybody each time."""
_CLOSING_PATIENCE = 10.0
_STANDARD_ERROR = 2


class Hook:
    def __init__(self, command: str, *, quiet: bool) -> None:
        """`quiet` drops its output, which would be printed over the screen."""
        self.problem: str | None = None
        self._command = command
        self._output = subprocess.DEVNULL if quiet else _STANDARD_ERROR
        self._last_seen: dict[Kind, float] = {}
        self._running: list[threading.Thread] = []

    def see(self, report: Report, time: float) -> None:
        for kind in (finding.kind for finding in report.findings):
            if kind not in self._last_seen or time - self._last_seen[kind] > _NEW_AGAIN_AFTER:
                thread = threading.Thread(target=self._run, args=(report, kind), daemon=True)
                self._running = [*filter(threading.Thread.is_alive, self._running), thread]
                thread.start()
            self._last_seen[kind] = time

    def finish(self) -> None:
        """A command that takes longer is left to run."""
        deadline = time.monotonic() + _CLOSING_PATIENCE
        for thread in self._running:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _run(self, report: Report, kind: Kind) -> None:
        try:
            status = subprocess.run(
                self._command,
                shell=True,
                input=render(report, "json").encode(),
                stdout=self._output,
                stderr=self._output,
                env={**os.environ, "TRAINMON_FINDING": kind},
                start_new_session=True,
                check=False,
            ).returncode
        except OSError as error:
            self.problem = f"The --on-finding command could not start: {error.strerror}."
        else:
            self.problem = f"The --on-finding command exited with {status}." if status else None
