"""One collector on another host, and the command that carries its recording to us."""

import contextlib
import os
import re
import selectors
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import IO

from trainmon import __version__
from trainmon.errors import reason_of
from trainmon.probes.clock import now
from trainmon.probes.masking.arguments import shown_command
from trainmon.recording.format import Refused
from trainmon.recording.stream import Stream
from trainmon.schema.redaction import without_source
from trainmon.schema.round import Node, NodeState, TickOrRound, ticks_in
from trainmon.schema.tick import Tick
from trainmon.sources.prefixes import without_secrets, without_values
from trainmon.sources.routes import NOT_FOUND, Route

_SILENT_AFTER = 7.0
_READ_SIZE, _ERRORS_KEPT, _LONGEST_REASON = 1 << 16, 4096, 400
_LACKS_IT = re.compile(rf"{NOT_FOUND}|trainmon\W.*(not found|no such file)|named trainmon", re.I)


class NodeConnection:
    def __init__(self, route: Route, selector: selectors.BaseSelector) -> None:
        self.route = route
        self.latest: TickOrRound | None = None
        self.failure: str | None = None
        self._selector = selector
        self._attempts = iter(route.attempts)
        self._ticks: list[Tick] = []
        self._offsets: deque[float] = deque(maxlen=30)
        self._open: set[IO[bytes]] = set()
        self._process: subprocess.Popen[bytes] | None = None
        self._start(next(self._attempts))

    @property
    def done(self) -> bool:
        return not self._open or self._stream.finished

    @property
    def _masks_by_pattern(self) -> bool:
        """Such a collector sends strings and comments, and lines alone cannot be filtered."""
        writer = self._stream.header.writer if self._stream.header else __version__
        return writer.startswith("0.2.")

    def take(self) -> Node:
        ticks, self._ticks, header = tuple(self._ticks), [], self._stream.header
        state, problem = self._state()
        version = header.writer if header else None
        notes = [f"It runs trainmon {version}, and this is {__version__}."] * (
            version not in (None, __version__)
        )
        if self._masks_by_pattern:
            notes.append("Its source text is left out, since that version may send secrets.")
        if header and self._stream.preamble.strip():
            notes.append("It printed a login banner, which was skipped.")
        offset = round(max(self._offsets), 1) if self._offsets else None
        return Node(self.route.name, ticks, state, problem, version, offset, tuple(notes))

    def keep_alive(self) -> None:
        if self._process and self._process.stdin and not self._process.stdin.closed:
            with contextlib.suppress(OSError):
                os.write(self._process.stdin.fileno(), b"\n")

    def ask_to_end(self) -> None:
        """The collector sends its last tick once its input ends."""
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def close(self, deadline: float) -> None:
        self.ask_to_end()
        for pipe in list(self._open):
            self._forget(pipe)
        if self._process:
            try:
                self._process.wait(max(0.0, deadline - now()))
            except subprocess.TimeoutExpired:
                with contextlib.suppress(PermissionError):  # sudo is root's.
                    self._process.terminate()

    def _state(self) -> tuple[NodeState, str | None]:
        if self.failure:
            return "failed", self.failure
        if self._stream.finished:
            return "ended", None
        if now() - self._heard < _SILENT_AFTER:
            return "live" if self.latest else "connecting", None
        if self.latest:
            return "silent", "It has stopped answering, so its ranks are not judged."
        return "connecting", "It has not answered yet."

    def _start(self, command: list[str]) -> None:
        self._stream, self._errors, self._heard = Stream(), b"", now()
        try:
            process = self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self.route.environment,
                # Ctrl-Z must not reach srun: while it is stopped, the job cannot complete.
                start_new_session=not self.route.may_prompt,
                preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_IGN),
            )
        except OSError as error:
            program = without_secrets(command[0], self.route.secrets)
            self.failure = f"Cannot run {program}: {reason_of(error)}."
            return
        assert process.stdin
        os.set_blocking(process.stdin.fileno(), False)
        for pipe, take in (
            (process.stdout, self._take_output),
            (process.stderr, self._take_errors),
        ):
            assert pipe
            self._open.add(pipe)
            self._selector.register(pipe, selectors.EVENT_READ, partial(self._read, pipe, take))
        self.keep_alive()

    def _read(self, pipe: IO[bytes], take: Callable[[bytes], None]) -> None:
        if pipe not in self._open:
            return
        if data := os.read(pipe.fileno(), _READ_SIZE):
            take(data)
            return
        self._forget(pipe)
        if not (self._open or self._stream.finished):
            self._ended_early()

    def _forget(self, pipe: IO[bytes]) -> None:
        self._open.remove(pipe)
        self._selector.unregister(pipe)
        pipe.close()

    def _take_errors(self, data: bytes) -> None:
        self._errors = (self._errors + data)[-_ERRORS_KEPT:]

    def _take_output(self, data: bytes) -> None:
        try:
            for sent in self._stream.feed(data):
                reading = without_source(sent, _filtered) if self._masks_by_pattern else sent
                self._ticks += ticks_in(reading)
                self._offsets.append(reading.wall_time - time.time())
                self.latest, self._heard = reading, now()
        except Refused as refusal:
            self.failure = f"What it sends {refusal}."
            self.close(now())

    def _ended_early(self) -> None:
        self.close(now() + 0.2)
        said = (self._errors.strip() or self._stream.preamble * (not self.latest)).decode(
            errors="replace"
        )
        lines = [line for line in said.splitlines() if line.strip()]
        own = [line.removeprefix("trainmon: ") for line in lines if line.startswith("trainmon: ")]
        last = own[-1] if own else without_values((lines or [""])[-1])
        reason = without_secrets(last.strip(), self.route.secrets)[:_LONGEST_REASON].rstrip(".")
        if self.latest:
            self.failure = f"The connection was lost{f': {reason}' if reason else ''}."
        elif not _LACKS_IT.search(said):
            status = self._process.returncode if self._process else None
            self.failure = (
                f"{reason or f'Its command ended with status {status}, and sent nothing'}."
            )
        elif command := next(self._attempts, None):
            self._start(command)
        else:
            self.failure = "trainmon is not installed there, or is not on its PATH."


def _filtered(command: str) -> str:
    return shown_command([command], lambda _: ())
