import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.accuracy import storage
from tests.support import ticks as t
from tests.support.recordings import in_memory, recorded, saved
from trainmon.recording.patches import Patcher, difference
from trainmon.recording.reader import Recording
from trainmon.recording.stores import MemoryStore
from trainmon.recording.writer import Writer
from trainmon.replay.files import load_report
from trainmon.replay.player import Player
from trainmon.session.monitor import Monitor

HERE = Path(__file__).parent
SCALARS = (
    st.none() | st.booleans() | st.integers(-3, 3) | st.sampled_from([0.0, 1.5, 0.1 + 0.2, "", "="])
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab=~"), inner),
    max_leaves=8,
)


@given(VALUES, VALUES)
def test_a_patch_turns_any_value_into_any_other(old, new):
    assert Patcher().applied(old, json.loads(json.dumps(difference(old, new)))) == new


@pytest.mark.parametrize("name", ["slow_workers-lightning-lookup", "simulated-six-k80s"])
def test_replaying_real_ticks_gives_what_watching_did(name, tmp_path):
    capture = storage.capture_path(storage.DEFAULT_FOLDER, name)
    ticks = storage.load(capture).ticks
    data, live = recorded(ticks, every_tick=True)
    recording = Recording(in_memory(data))
    assert list(recording.ticks(0, ticks[-1].time)) == ticks
    player = Player(recording, None)
    assert [player.report(), *(player.report() for _ in iter(player.step, False))] == live
    whole = load_report(saved(ticks, tmp_path / "run.tmon"))
    assert replace(whole, timeline=[]) == storage.replay(capture)[1]


def test_zcat_reads_it_as_json_lines():
    lines = list(map(json.loads, gzip.decompress(recorded(t.job(t.COMPUTING))[0]).splitlines()))
    assert (lines[0]["trainmon"], lines[-1]["end"]) == (3, True)


def test_memory_forgets_whole_segments_and_stays_readable():
    store, ticks = MemoryStore(limit=6000), t.job(t.COMPUTING, seconds=100, samples=10)
    monitor = Monitor([Writer(store)], None, every_tick=False)
    for tick in ticks:
        monitor.add(tick)
    monitor.finish()
    first, last = Recording(store).bounds()
    assert 0 < first < last == 100
    assert list(Recording(store).ticks(0, 100)) == ticks[int(first) :]


def test_a_fault_in_a_rule_costs_no_readings(monkeypatch):
    monkeypatch.setattr("trainmon.session.window.diagnose", lambda *_: 1 / 0)
    ticks = t.job(t.COMPUTING)
    assert list(Recording(in_memory(recorded(ticks)[0])).ticks(0, 10)) == ticks


def test_a_recording_of_format_1_opens_whole():
    """Never make this file anew: it stands for those that people have kept."""
    path = HERE / "format-1.tmon"
    report = load_report(path)
    assert len(list(Recording.open(path).ticks(0, float("inf")))) == 21
    assert (report.verdict, report.findings[0].location.line, report.notes) == (
        "slow_workers",
        18,
        [],
    )
    assert report.steps.per_second == pytest.approx(4.74, rel=0.05)
    assert [span.verdict for span in report.timeline] == ["slow_workers"]
    assert report.ending.signal == "SIGTERM"


def test_the_earliest_json_report_opens_whole():
    path = HERE / "schema-1.json"
    report, saved = load_report(path), json.loads(path.read_text())
    assert (report.verdict, report.steps.per_second) == (
        saved["verdict"],
        saved["steps"]["per_second"],
    )
    assert report.gpus[0].load == saved["gpus"][0]["load"]
