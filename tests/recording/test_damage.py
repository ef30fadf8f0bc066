import gzip
import json
import tracemalloc
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import ticks as t
from tests.support.recordings import in_memory, recorded
from trainmon.errors import UserError
from trainmon.recording import members
from trainmon.recording.format import Refused
from trainmon.recording.reader import Recording
from trainmon.recording.stores import MemoryStore
from trainmon.render.text import render_text
from trainmon.replay.files import load_report
from trainmon.schema.digest import Gap
from trainmon.schema.tick import Tick

TICKS = t.job(t.STARVED, workers=1, seconds=20, samples=20)


@cache
def whole():
    return recorded(TICKS)[0]


def entries(data):
    try:
        return list(Recording(in_memory(data)).scan(ticks=True))
    except Refused:
        return []


def ticks_in(data):
    return [each for each in entries(data) if isinstance(each, Tick)]


@pytest.fixture
def report_of(tmp_path):
    def report_of(data):
        (tmp_path / "run.tmon").write_bytes(data)
        return load_report(tmp_path / "run.tmon")

    return report_of


@given(st.floats(0, 1))
@settings(max_examples=150)
def test_a_file_cut_anywhere_gives_every_whole_member(part):
    data = whole()[: int(part * len(whole()))]
    ends = [found.start() for found in members.ANY.finditer(whole())] + [len(whole())]
    kept = gzip.decompress(data[: max(end for end in ends if end <= len(data))])
    assert ticks_in(data) == TICKS[: kept.count(b'"patch"')]


@given(st.floats(0, 1), st.binary(min_size=1, max_size=60), st.integers(0, 60))
@settings(max_examples=150)
def test_damage_costs_two_segments_at_most_and_never_changes_a_tick(part, junk, removed):
    at = int(part * len(whole()))
    found = entries(whole()[:at] + junk + whole()[at + removed :])
    ticks, gaps = ([each for each in found if isinstance(each, kind)] for kind in (Tick, Gap))
    assert ticks == [tick for tick in TICKS if tick in ticks]
    lost = [tick.time for tick in TICKS if tick not in ticks]
    assert len(lost) <= 8
    assert all(
        time > ticks[-1].time or any(g.since <= time < g.until for g in gaps) for time in lost
    )


def test_the_report_says_what_was_skipped(report_of):
    middle = len(whole()) // 2
    report = report_of(whole()[:middle] + b"junk" + whole()[middle:-40])
    assert report.verdict == "slow_workers"
    assert "damaged: the readings from" in report.notes[0]
    assert "cut off" in report.notes[1]
    assert "bytes could not be read" in report.notes[1]


def test_a_damaged_beginning_is_skipped_and_told(report_of):
    report = report_of(bytes(100) + whole()[100:])
    assert (report.verdict, report.window.seconds) == ("slow_workers", 16)
    assert "the readings from 0s to 4s were skipped" in report.notes[0]


def test_a_growing_file_is_read_on_from_any_byte():
    store = MemoryStore()
    store.append(whole()[:1500], begins_segment=True)
    scanner, seen = Recording(store).scan(ticks=True), []
    for at in range(1500, len(whole()), 97):
        seen += [each for each in scanner if isinstance(each, Tick)]
        assert not scanner.finished
        store.append(whole()[at : at + 97], begins_segment=False)
    seen += [each for each in scanner if isinstance(each, Tick)]
    assert (seen, scanner.finished) == (TICKS, True)


def after_the_first_tick(*lines):
    return gzip.compress(b"\n".join([*gzip.decompress(whole()).splitlines()[:2], *lines]), mtime=1)


def tick_record(number, **fields):
    return json.dumps({"at": number, "n": number, "patch": [10_000], **fields}).encode()


BAD_FILES = {
    "ends before its first reading": lambda: b"",
    "is not a trainmon recording": lambda: b"PK\3\4" + bytes(range(256)) * 99,
    "not a trainmon recording": lambda: gzip.compress(b"some log\n"),
    "neither a trainmon recording": lambda: b'{"some": "json"}',
    "has schema 2": lambda: b'{"schema": 2}',
    "has format 4": lambda: gzip.compress(b'{"trainmon": 4, "header": "of a new kind"}\n'),
    "member of more than 8 MiB": lambda: gzip.compress(bytes(40 << 20), 1, mtime=1),
    "a trainmon recording": lambda: gzip.compress(bytes(40 << 20), 1),
    "record of more than 2 MiB": lambda: after_the_first_tick(b'"' + b"x" * (3 << 20) + b'"'),
    "nested more than 32": lambda: after_the_first_tick(b"[" * 100_000),
    "tick of more than 2 MiB": lambda: after_the_first_tick(
        tick_record(1, patch=[10_000, 0, 0, 0, 0, {"~": [0] * 100_000}])
    ),
    "segment of more than 32 MiB": lambda: after_the_first_tick(
        tick_record(
            1,
            nodes=[[parent, "f", 1, "g"] for parent in range(5000)],
            chunks=[[1, 0, 1, False, 1, 0, [[1, "", list(range(5000)), []]]]],
        )
    ),
}


@pytest.mark.parametrize("reason", BAD_FILES)
def test_a_bad_file_is_refused_in_bounded_memory(report_of, reason):
    data = BAD_FILES[reason]()
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match=reason):
            report_of(data)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_control_characters_in_a_file_never_reach_the_terminal(report_of):
    text = gzip.decompress(whole()).replace(b"python run.py", rb"\u001b]0;x\u0007 C:\\new")
    assert "]0;x  C:\\new" in render_text(report_of(gzip.compress(text, mtime=1)))
    assert "\x1b" not in render_text(report_of(gzip.compress(text, mtime=1)))
