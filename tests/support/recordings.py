"""Writes ticks as `trainmon record` would."""

from tests.support.processes import wait_until
from trainmon.errors import UserError
from trainmon.recording.stores import MemoryStore
from trainmon.recording.writer import Writer
from trainmon.replay.files import load_report
from trainmon.session.monitor import Monitor


def recorded(ticks, every_tick=False):
    """The bytes, and the live reports that were made on the way."""
    store = MemoryStore(limit=1 << 30)
    monitor = Monitor([Writer(store)], None, every_tick)
    reports = list(filter(None, map(monitor.add, ticks)))
    monitor.finish()
    return store.read(0, store.span[1]), reports


def in_memory(data):
    store = MemoryStore()
    store.append(data, begins_segment=True)
    return store


def saved(ticks, path):
    path.write_bytes(recorded(ticks)[0])
    return path


def report_once(path, wanted):
    """`wanted` asks whether something has been recorded, never whether it was judged rightly."""

    def ready():
        try:
            report = load_report(path)
        except UserError:
            return None
        return wanted(report) and report

    return wait_until(ready, "the recording to grow", every=0.2)
