"""`make week`: the memory of `attach` over a simulated week.

Two real minutes of a job are repeated, with new workers and new stacks each time. Every tick is
watched and kept for looking back. The screen draws a new report each simulated minute.
"""

import asyncio
import re
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import msgspec
import psutil

from benchmarks.recording import LAP, later
from tests.support.processes import Job, script_path
from trainmon.recording.stores import MemoryStore
from trainmon.recording.writer import Writer
from trainmon.records.look import Look
from trainmon.records.tick import Tick
from trainmon.sources.live import LiveSource
from trainmon.tui.app import TrainmonApp
from trainmon.watch.job import LIVE_WINDOW, Watch

DAY, FIRST_LOOK, DRAWN_EVERY = 86400, 15, 60


def real_lap():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        job = Job([sys.executable, str(script_path("steady.py"))], Path(folder), {}).ready()
        try:
            ticks = list(LiveSource(job.pid, FIRST_LOOK + LAP))
        finally:
            job.end()
    return [tick for tick in ticks[:-1] if tick.time >= ticks[0].time + FIRST_LOOK]


def week_of(lap):
    period, text = lap[-1].time - lap[0].time + 2, msgspec.json.encode(lap)
    workers = b"|".join(b"%d" % each.pid for each in lap[0].workers)
    for laps in range(round(7 * DAY / period) + 1):
        new = re.sub(rb'((?:"pid"|"id"):(?:%s))\b' % workers, rb"\g<1>%05d" % laps, text)
        new = new.replace(b"_conv_forward", b"_conv_%d" % laps)
        for tick in msgspec.json.decode(new, type=list[Tick]):
            yield later(tick, period * laps)


async def main():
    lap, watch, shown = real_lap(), Watch(LIVE_WINDOW), [None]
    writer, day = Writer(MemoryStore(), flush_after=0.0), 0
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


if __name__ == "__main__":
    asyncio.run(main())
