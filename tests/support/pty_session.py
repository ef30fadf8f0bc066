"""Runs trainmon on a bare pseudo-terminal, which a test can stall or close at an exact moment."""

import contextlib
import fcntl
import os
import select
import subprocess
import termios

from tests.support.processes import TRAINMON, wait_until


class PtySession:
    def __init__(self, *arguments, controlling=True, **options):
        """Unless the terminal is `controlling`, closing it sends no SIGHUP."""
        self._ours, self._theirs = os.openpty()
        self.shown = b""
        self.process = subprocess.Popen(
            [*TRAINMON, *map(str, arguments)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self._theirs),
            env={**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"},
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) if controlling else None,
            **options,
        )

    def wait_for(self, text):
        """Among what comes from now on."""
        self.shown = b""
        wait_until(lambda: text.encode() in self._read(), repr(text), every=0)

    def press(self, keys):
        os.write(self._ours, keys.encode())

    def stall(self):
        termios.tcflow(self._theirs, termios.TCOOFF)

    def resume(self):
        termios.tcflow(self._theirs, termios.TCOON)

    def is_raw(self):
        return not termios.tcgetattr(self._theirs)[3] & termios.ICANON

    def hang_up(self):
        os.close(self._ours)
        self._ours = None

    def exit_status(self):
        def has_ended():
            if self._ours is not None:
                self._read()
            return self.process.poll() is not None

        wait_until(has_ended, "trainmon to end")
        return self.process.returncode

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._theirs)
        if self._ours is not None:
            self.hang_up()

    def _read(self):
        with contextlib.suppress(OSError):
            if select.select([self._ours], [], [], 0.03)[0]:
                self.shown += os.read(self._ours, 1 << 16)
        return self.shown
