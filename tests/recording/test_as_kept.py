"""Recordings and JSON reports as people keep them."""

import bz2
import gzip
import os
import subprocess
from pathlib import Path

import pytest
from msgspec import UNSET
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.processes import TRAINMON, trainmon
from tests.support.recordings import recorded
from trainmon.errors import UserError
from trainmon.recording.format import Refused
from trainmon.recording.reader import Recording
from trainmon.recording.stores import FileBytes
from trainmon.replay.files import load_report
from trainmon.schema.tick import Job

RECORDING, JSON = (Path(__file__).with_name(name) for name in ("format-1.tmon", "schema-1.json"))
FORMS = {
    "gunzipped": gzip.decompress,
    "with CRLF": lambda data: b"\xef\xbb\xbf" + gzip.decompress(data).replace(b"\n", b"\r\n"),
    "gzipped again": gzip.compress,
    "with gzip -n": lambda data: gzip.compress(gzip.compress(data, mtime=0), mtime=0),
    "gunzipped and gzipped": lambda data: gzip.compress(gzip.decompress(data), mtime=0),
}


@pytest.fixture
def kept(tmp_path):
    def kept(data):
        (tmp_path / "kept").write_bytes(data)
        return tmp_path / "kept"

    return kept


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("path", [RECORDING, RECORDING.with_name("format-2.tmon")])
def test_a_recording_gives_the_same_report(kept, path, form):
    assert load_report(kept(FORMS[form](path.read_bytes()))) == load_report(path)


@pytest.mark.parametrize("form", FORMS)
def test_one_that_is_cut_off_gives_what_it_has(kept, form):
    data = FORMS[form](RECORDING.read_bytes())
    report = load_report(kept(data[: len(data) * 3 // 4] if "-n" not in form else data[:-900]))
    assert (report.verdict, report.ending) == ("slow_workers", None)
    assert report.notes[-1].startswith("The recording")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_json_report_opens_in_any_unicode(kept, encoding, pack):
    data = f"\n{JSON.read_text()}".replace("\n", "\r\n").encode(encoding)
    assert load_report(kept(pack(data))) == load_report(JSON)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (bz2.compress(RECORDING.read_bytes()), "a bzip2 file"),
        (JSON.read_bytes()[:200], "not one whole JSON document.*line"),
        (JSON.read_bytes() * 2, "not one whole JSON document"),
        (JSON.read_bytes().replace(b"data.py", b"d\xe4ta.py"), "not valid UTF-8"),
        (b"Watching PID 7\n" + JSON.read_bytes(), "other text before its JSON"),
        (b'{"a":' * 100_000, "nested"),
    ],
    ids=range(6),
)
def test_what_cannot_open_says_why(kept, data, cause):
    with pytest.raises(UserError, match=cause):
        load_report(kept(data))


@pytest.mark.parametrize(
    "arguments", [("report", "-"), ("replay", "/dev/stdin"), ("compare", JSON, "-")]
)
def test_a_pipe_is_read(arguments):
    data = gzip.compress(RECORDING.read_bytes())
    done = subprocess.run([*TRAINMON, *arguments], input=data, capture_output=True, check=True)
    assert b"slow_workers" in done.stdout


def test_endless_input_that_is_no_recording_is_refused():
    assert "is not a trainmon recording" in trainmon("report", "/dev/zero").stderr


@pytest.mark.parametrize(("real", "sparse"), [(0, 4 << 30), (64 << 20, 0)])
def test_zeros_at_the_end_are_read_once_at_most(kept, monkeypatch, real, sparse):
    path = kept(RECORDING.read_bytes() + bytes(real))
    os.truncate(path, path.stat().st_size + sparse)
    read, lengths = FileBytes.read, []
    monkeypatch.setattr(FileBytes, "read", lambda *given: lengths.append(given[2]) or read(*given))
    report = load_report(path)
    assert sum(lengths) < real + (48 << 20)
    assert replace(report, notes=[], damage=UNSET) == load_report(RECORDING)
    assert f"{real + sparse} bytes could not be read" in report.notes[0]


def test_readings_after_a_run_of_zeros_are_found(kept):
    data = RECORDING.read_bytes()
    report = load_report(kept(data[: len(data) // 2] + bytes(5 << 20) + data[len(data) // 2 :]))
    assert (report.ending.signal, "damaged" in report.notes[0]) == ("SIGTERM", True)


def run(began, seconds, pid=t.TRAINER, host="h"):
    ticks = t.job(t.COMPUTING, seconds=seconds, samples=5, job=Job(pid, host, "run.py"))
    return recorded(
        replace(each, time=each.time + began, wall_time=each.wall_time + began) for each in ticks
    )[0]


JOINED = {
    "two jobs": lambda: run(0, 20) + run(50, 20, pid=7),
    "the later first": lambda: run(50, 20, pid=7) + run(0, 20),
    "one job twice": lambda: run(0, 20) + run(50, 20),
    "overlapping": lambda: run(0, 20) + run(10, 20),
    "two hosts": lambda: run(0, 20) + run(0, 20, host="other"),
    "one file twice": lambda: run(0, 2) * 2,
    "a short second": lambda: run(0, 60) + run(70, 0),
    "one in the middle": lambda: run(0, 20)[:-200] + run(5, 0, pid=7) + run(0, 60)[-2000:],
    "gunzipped": lambda: gzip.decompress(run(0, 20) + run(50, 20)),
}


@pytest.mark.parametrize("case", JOINED)
def test_joined_recordings_are_refused_before_any_seek(kept, case):
    with pytest.raises(Refused, match="several recordings"):
        Recording.open(kept(JOINED[case]()))


def test_the_refusal_says_where_to_cut(kept):
    first = run(0, 5)
    with pytest.raises(UserError, match=f"PID 100 .* PID 7 .* the first {len(first)} bytes"):
        load_report(kept(first + run(50, 5, pid=7)))


def test_a_recording_that_is_appended_while_following_is_refused(kept):
    scanner = Recording.open(kept(first := run(0, 5))).scan(ticks=True)
    assert list(scanner)
    kept(first + run(50, 5))
    with pytest.raises(Refused, match="several recordings"):
        list(scanner)
