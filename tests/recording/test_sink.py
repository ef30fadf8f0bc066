import os

import pytest

from tests.support.processes import wait_until
from trainmon.recording import sink as sinks


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    for name in ("_RETRY_AFTER", "_STALLED_AFTER", "_CLOSING_PATIENCE"):
        monkeypatch.setattr(sinks, name, 0.05)
    monkeypatch.setattr(sinks, "_MOST_WAITING", 1 << 20)


def test_a_stalled_disk_is_reported_and_only_whole_segments_are_dropped():
    reader, writer = os.pipe()
    sink, large = sinks.FileSink(writer, "run.tmon"), b"a" * (2 << 20)
    sink.append(large, begins_segment=True)
    assert "does not answer. Readings wait" in wait_until(lambda: sink.problem, "the stall")
    sink.append(b"dropped", begins_segment=False)
    assert "New readings are lost" in sink.problem
    with open(reader, "rb") as pipe:
        assert pipe.read(len(large)) == large
        wait_until(lambda: not sink.problem and not sink._waiting, "the disk to recover")
        sink.append(b"useless without the dropped one", begins_segment=False)
        sink.append(b"fresh", begins_segment=True)
        assert pipe.read(5) == b"fresh"
        assert "has a gap" in wait_until(lambda: not sink._waiting and sink.close(), "closing")


def test_a_disk_that_stays_full_is_named_at_the_end():
    sink = sinks.FileSink(os.open("/dev/full", os.O_WRONLY), "run.tmon")
    sink.append(b"member", begins_segment=True)
    wait_until(lambda: "no space" in (sink.problem or ""), "the failure")
    assert sink.close() == "run.tmon lacks its last part: no space left on device."
