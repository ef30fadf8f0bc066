"""Measures a recording's size on a real job, and the cost of reading long ones."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from tests.support.processes import TRAINMON, Job, script_path
from tests.support.terminal import Terminal
from trainmon.recording.reader import Recording
from trainmon.recording.writer import Writer
from trainmon.schema.digest import Digest
from trainmon.schema.progress import Progress
from trainmon.schema.tick import Tick

RECORDED, LAP = 300, 120
"""Seconds. The last LAP of them are repeated to make the long recordings."""


def record_real_job(folder):
    job = Job([sys.executable, str(script_path("many_workers.py"))], folder, {}).ready()
    path = folder / "real.tmon"
    try:
        command = ["record", job.pid, "-o", path, "--duration", RECORDED]
        subprocess.run([*TRAINMON, *map(str, command)], check=True)
    finally:
        job.end()
    return path


def later(tick, by):
    """Only the clocks move on. The counters start again with each lap."""

    def shifted(record, *names):
        return replace(record, **{name: round(getattr(record, name) + by, 4) for name in names})

    return replace(
        shifted(tick, "time", "wall_time"),
        tracks=tuple(shifted(track, "start") for track in tick.tracks),
        gil=tuple(shifted(each, "start", "end") for each in tick.gil),
        progress=Progress(tuple(shifted(each, "time") for each in tick.progress.counters)),
    )


class ToFile:
    def __init__(self, file):
        self.append = lambda member, _begins_segment: file.write(member)


def lengthen(real, hours, path):
    entries = list(Recording.open(real).scan(ticks=True))
    digests = {each.time: each for each in entries if isinstance(each, Digest)}
    ticks = [each for each in entries if isinstance(each, Tick)]
    lap = [tick for tick in ticks if tick.time > ticks[-1].time - LAP]
    period = lap[-1].time - lap[0].time + 2
    with path.open("wb") as file:
        writer = Writer(ToFile(file))
        for by in (period * laps for laps in range(round(3600 * hours / period))):
            for tick in lap:
                moved, digest = later(tick, by), digests.get(tick.time)
                if digest:
                    point = replace(digest.point, seconds=round(moved.time - lap[0].time, 1))
                    digest = replace(digest, time=moved.time, point=point)
                writer.add(moved, digest)
        writer.finish()


def time_report(path):
    began = time.monotonic()
    process = subprocess.Popen([*TRAINMON, "report", path], stdout=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    assert process.returncode == 0
    return time.monotonic() - began, usage.ru_maxrss / 1000


def time_first_screen(path):
    began = time.monotonic()
    terminal = Terminal(Path(tempfile.mkdtemp(dir=path.parent)), [*TRAINMON, "replay", path])
    try:
        while "PLAYING" not in terminal.screen():
            time.sleep(0.02)
        return time.monotonic() - began
    finally:
        terminal.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hours", nargs="*", type=float, default=[24])
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        lengths = parser.parse_args().hours
        real = record_real_job(Path(folder))
        print(f"The real job: {real.stat().st_size / 1e6 * 3600 / RECORDED:.2f} MB an hour\n")
        print("| Length | MB an hour | First screen | Report | Its peak memory |")
        print("|---" * 5 + "|")
        for hours in lengths:
            lengthen(real, hours, path := Path(folder) / f"{hours}.tmon")
            screen, (seconds, memory) = time_first_screen(path), time_report(path)
            size = path.stat().st_size / 1e6 / hours
            print(
                f"| {hours:g} h | {size:.2f} | {screen:.1f} s | {seconds:.1f} s | {memory:.0f} MB |"
            )


if __name__ == "__main__":
    main()
