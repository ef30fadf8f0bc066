"""`make week`: the memory of `attach` over a simulated week.

Half a real minute of a job is repeated, with new workers and new stacks each time. Every tick is
watched and kept for looking back. The screen draws a new report every five simulated minutes.
"""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import click
import psutil
from msgspec.structs import replace

from benchmarks.cost.watchers import RELEASE, folder_of
from benchmarks.recording import later
from tests.support.processes import Job, script_path
from trainmon.probes.stacks.traces import frame
from trainmon.recording.stores import MemoryStore
from trainmon.recording.writer import Writer
from trainmon.schema.look import Look
from trainmon.session.watch import LIVE_WINDOW, Watch
from trainmon.sources.live import LiveSource
from trainmon.tui.app import TrainmonApp

DAY, FIRST_LOOK, LAP, DRAWN_EVERY = 86400, 15, 30, 300


def real_lap():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        job = Job([sys.executable, str(script_path("steady.py"))], Path(folder), {}).ready()
        try:
            ticks = list(LiveSource(job.pid, FIRST_LOOK + LAP))
        finally:
            job.end()
    return [tick for tick in ticks[:-1] if tick.time >= ticks[0].time + FIRST_LOOK]


def week_of(lap):
    period = lap[-1].time - lap[0].time + 2
    for laps in range(round(7 * DAY / period) + 1):
        for tick in lap:
            yield renewed(later(tick, period * laps), laps)


def renewed(tick, laps):
    """With other workers and innermost lines. Frames are shared, as the probe shares them."""

    def moved(record):
        return (
            record if record.pid == tick.job.pid else replace(record, pid=record.pid + 100 * laps)
        )

    def changed(track):
        stacks = (
            (*stack[:-1], *(frame(f.file, f.line + laps, f.function) for f in stack[-1:]))
            for stack in track.stacks
        )
        return replace(track, stacks=tuple(stacks))

    tracks = (changed(moved(each)) for each in tick.tracks)
    processes, waits = (tuple(map(moved, each)) for each in (tick.processes, tick.waits))
    return replace(tick, tracks=tuple(tracks), processes=processes, waits=waits)


async def watch_a_week():
    lap, watch, shown = real_lap(), Watch(LIVE_WINDOW), [None]
    writer, day = Writer(MemoryStore(), flush_after=LAP), 0
    feed = SimpleNamespace(shown=lambda: (shown[0], None), failure=None, refresh=lambda: None)
    feed.take_native = None
    app = TrainmonApp(feed, Look())
    async with app.run_test(size=(120, 40)):
        for tick in week_of(lap):
            writer.add(tick)
            if watch.add(tick, DRAWN_EVERY):
                shown[0] = watch.report()
                app.on_news()
                await asyncio.sleep(0.001)
            if tick.time - lap[0].time >= (day + 1) * DAY:
                day += 1
                print(f"Day {day}: {psutil.Process().memory_info().rss / 1e6:.0f} MB", flush=True)


@click.command()
@click.option("--release", is_flag=True, help=f"Measure {RELEASE} instead.")
def main(release):
    if release:
        command = [sys.executable, "-m", "benchmarks.week"]
        subprocess.run(command, cwd=folder_of(RELEASE), check=True)
    else:
        asyncio.run(watch_a_week())


if __name__ == "__main__":
    main()
