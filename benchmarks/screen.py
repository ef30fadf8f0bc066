"""`make screen-cost`: what the screen adds to `record`, at 120x40, on the default demo.

Both watch the one job at once, so that the machine's noise is the same for each.
"""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import tempfile
import termios
import time

import psutil

from tests.support.processes import TRAINMON
from trainmon.demo.launch import running
from trainmon.demo.scenarios import DEFAULT, SCENARIOS

VIEWS = {"1": "Share", "2": "What to do", "3": "Stalls", "4": "libraries folded", "6": "Queued"}
SETTLING, SECONDS_A_VIEW, KEY_ROUNDS = 35, 20, 8


class Screen:
    def __init__(self, pid):
        self._terminal, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        variables = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        self.process = psutil.Popen([*TRAINMON, "attach", str(pid)], env=variables, **streams)

    def read(self, seconds, until=None):
        data, deadline = b"", time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not (until and until in data):
            if select.select([self._terminal], [], [], left)[0]:
                data += os.read(self._terminal, 1 << 16)
        return data

    def open(self, key):
        """The time until the new view's telling words have come."""
        began = time.monotonic()
        os.write(self._terminal, key.encode())
        self.read(5, VIEWS[key].encode())
        return time.monotonic() - began


def own_cpu(process):
    """Without py-spy, which costs both the same."""
    return sum(process.cpu_times()[:2])


def main():
    with running(SCENARIOS[DEFAULT], fixed=False) as pid, tempfile.TemporaryDirectory() as folder:
        command = [*TRAINMON, "record", str(pid), "-o", f"{folder}/job.tmon"]
        recorder, screen = psutil.Popen(command, stderr=subprocess.DEVNULL), Screen(pid)
        try:
            screen.read(SETTLING)
            for key in reversed(VIEWS):
                screen.open(key)
                screen.read(1)
                before = own_cpu(screen.process) - own_cpu(recorder)
                sent = len(screen.read(SECONDS_A_VIEW)) / SECONDS_A_VIEW / 1000
                added = (own_cpu(screen.process) - own_cpu(recorder) - before) / SECONDS_A_VIEW
                print(f"View {key}: adds {added:.1%} of a core, and sends {sent:.1f} kB/s")
            delays = []
            for key in KEY_ROUNDS * list(reversed(VIEWS)):
                delays.append(1000 * screen.open(key))
                screen.read(0.33)
            print(f"A key to a new view: median {statistics.median(delays):.0f} ms, ", end="")
            print(f"longest of {len(delays)} {max(delays):.0f} ms")
            print(f"Memory: {screen.process.memory_info().rss / 1e6:.0f} MB")
        finally:
            for each in (recorder, screen.process):
                each.kill()
                each.wait()


if __name__ == "__main__":
    main()
