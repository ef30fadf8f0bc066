"""A made-up framework: its launcher, which starts this file again, and its training loop."""

import mmap
import subprocess
import sys
import time
from pathlib import Path


class Engine:
    def __init__(self):
        self.seen, self.position, self.limit = 70_000, 0, 5000

    def fit(self):
        while True:
            self.advance()

    def advance(self):
        self.seen, self.position = self.seen + 1, self.position + 1
        self.pull()
        self.push()

    def pull(self):
        spin(0.01)

    def push(self):
        spin(0.01)


def spin(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass


# Both pass for having loaded torch, so that only its name tells the launcher from a trainer.
library = Path(f"libtorch-{len(sys.argv)}.so")
library.write_bytes(b"0")
with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ):
    if sys.argv[1:]:
        subprocess.Popen([sys.executable, sys.argv[1]])
        while True:
            spin(0.002)
            time.sleep(0.01)
    print("ready", flush=True)
    Engine().fit()
