import os
import shutil
import stat
import tempfile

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


@pytest.fixture
def begun(tmp_path, monkeypatch):
    """A sink that has written b"first" to out/run.tmon."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sinks, "_CLOSING_PATIENCE", 60)
    (path := tmp_path / "out" / "run.tmon").parent.mkdir()
    sink = sinks.FileSink(sinks.create(path), "run.tmon")
    sink.append(b"first", begins_segment=True)
    wait_until(lambda: not sink._waiting, "the first write")
    return sink, path


def replace(path):
    path.with_name("new").write_text("the job's")
    path.with_name("new").replace(path)


@pytest.mark.parametrize(
    ("clear", "fate"),
    [
        (os.unlink, "removed"),
        (replace, "removed"),
        (lambda path: shutil.rmtree(path.parent), "removed"),
        (lambda path: path.rename(path.with_name(".nfs0001")), "removed"),
        (lambda path: path.rename(path.with_name("old")), "moved"),
        (lambda path: path.parent.rename(path.parent.with_name("old")), "moved"),
    ],
)
@pytest.mark.parametrize("more", [[], [b" second", b" third"]])
def test_a_file_that_loses_its_name_is_kept_whole(begun, clear, fate, more):
    sink, path = begun
    clear(path)
    for member in more:
        sink.append(member, begins_segment=False)
    assert sink.close() == f"run.tmon was {fate}, so the recording is in {sink.path}."
    assert sink.path.read_bytes() == b"".join([b"first", *more])
    assert stat.S_IMODE(sink.path.stat().st_mode) == 0o600
    assert path.read_text() == "the job's" if clear is replace else not path.exists()


@pytest.mark.parametrize("text", ["job", "more than ours"])
def test_a_file_that_the_job_overwrites_is_left_to_it(begun, text):
    sink, path = begun
    path.write_text(text)
    sink.append(b"useless without the first", begins_segment=False)
    sink.append(b"fresh", begins_segment=True)
    assert "was overwritten, so only the rest" in sink.close()
    assert (path.read_text(), sink.path.read_text()) == (text, "fresh")


def test_a_rescue_that_fails_is_told(begun, monkeypatch):
    sink, path = begun
    monkeypatch.setenv("HOME", "/nowhere")
    monkeypatch.setattr(tempfile, "tempdir", "/nowhere")
    path.unlink()
    assert "was removed, and could not be saved elsewhere" in sink.close()


def test_a_file_that_never_had_a_name_is_not_rescued():
    with tempfile.TemporaryFile() as file:
        sink = sinks.FileSink(os.dup(file.fileno()), "standard output")
        sink.append(b"first", begins_segment=True)
        wait_until(lambda: not sink._waiting, "the write")
        assert (sink.problem, os.pread(file.fileno(), 9, 0)) == (None, b"first")
