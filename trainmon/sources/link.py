"""One run of the command that carries a collector's recording to us."""

import contextlib
import os
import selectors
import signal
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, Generic, Protocol, TypeVar

from trainmon.errors import reason_of
from trainmon.probes.clock import now
from trainmon.recording.format import Refused
from trainmon.sources.prefixes import without_secrets
from trainmon.sources.routes import STAY_DENSE, WAIT, Route

_READ_SIZE, _ERRORS_KEPT = 1 << 16, 4096


class Decoder(Protocol):
    preamble: bytes
    """What came before the first reading, such as a login's banner."""

    @property
    def finished(self) -> bool: ...

    def feed(self, data: bytes) -> Iterator[Any]: ...


D = TypeVar("D", bound=Decoder)


class Link(Generic[D]):
    """It calls `on_end` once, when the recording or the command has ended."""

    def __init__(
        self,
        selector: selectors.BaseSelector,
        stream: D,
        on_reading: Callable[[Any], None],
        on_end: Callable[[], None],
    ) -> None:
        self.stream = stream
        self.delivered = self.over = False
        self.heard = now()
        self.fault: str | None = None
        """Why the command could not be run, or its output not be read."""
        self._selector, self._on_reading, self._on_end = selector, on_reading, on_end
        self._errors, self._heartbeat = b"", b"\n"
        self._may_be_cut = True
        self._open: set[IO[bytes]] = set()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def said(self) -> str:
        words = self._errors.strip() or self.stream.preamble * (not self.delivered)
        return words.decode(errors="replace")

    @property
    def status(self) -> int | None:
        return self._process.returncode if self._process else None

    def start(self, route: Route, command: list[str]) -> None:
        try:
            process = self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=route.environment,
                # Without our terminal it cannot prompt there. Nor does Ctrl-Z reach it: while
                # srun is stopped, the job cannot complete.
                start_new_session=not route.may_prompt,
                preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_IGN),
            )
        except OSError as error:
            program = without_secrets(command[0], route.secrets)
            self.fault = f"Cannot run {program}: {reason_of(error)}."
            self._end()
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
        self._heartbeat = STAY_DENSE * route.dense + WAIT * route.waits + b"\n"
        self._may_be_cut = route.may_be_cut
        self.keep_alive()

    def keep_alive(self) -> None:
        if self._process and self._process.stdin and not self._process.stdin.closed:
            with contextlib.suppress(OSError):
                os.write(self._process.stdin.fileno(), self._heartbeat)

    def ask_to_end(self) -> None:
        """The collector sends its last tick once its input ends."""
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def cut(self) -> None:
        self.close(now())
        self._end()

    def close(self, deadline: float) -> None:
        self.ask_to_end()
        for pipe in list(self._open):
            self._forget(pipe)
        if self._process:
            try:
                self._process.wait(max(0.0, deadline - now()))
            except subprocess.TimeoutExpired:
                if self._may_be_cut:
                    with contextlib.suppress(PermissionError):  # sudo is root's.
                        self._process.terminate()

    def _end(self) -> None:
        if not self.over:
            self.over = True
            self._on_end()

    def _read(self, pipe: IO[bytes], take: Callable[[bytes], None]) -> None:
        if pipe not in self._open:
            return
        if data := os.read(pipe.fileno(), _READ_SIZE):
            take(data)
            return
        self._forget(pipe)
        if not (self._open or self.over):
            self.close(now() + 0.2)
            self._end()

    def _forget(self, pipe: IO[bytes]) -> None:
        self._open.remove(pipe)
        self._selector.unregister(pipe)
        pipe.close()

    def _take_errors(self, data: bytes) -> None:
        self._errors = (self._errors + data)[-_ERRORS_KEPT:]

    def _take_output(self, data: bytes) -> None:
        try:
            for reading in self.stream.feed(data):
                self._on_reading(reading)
                self.delivered, self.heard = True, now()
        except Refused as refusal:
            self.fault = f"What it sends {refusal}."
            self.cut()
        if self.stream.finished:
            self._end()
