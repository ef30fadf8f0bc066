"""Event files and text logs, from their bytes to the pauses and marks that a tick holds."""

import io
import json
import math
import os
import random
from datetime import datetime, timedelta, timezone

import msgspec
import pytest

from tests.support.event_files import image, scalar
from trainmon.probes.records.checkpoints import Checkpoint
from trainmon.probes.records.event_files import read_events, read_latest_events
from trainmon.probes.records.log import role_of
from trainmon.probes.records.state_log import Row, State
from trainmon.probes.records.text_logs import MOST_BYTES, read_text
from trainmon.probes.records.timeline import timeline_of

START = 1.8e9


def run(pause=5.0, after=0.0, step_time=lambda step: 0.1, every=10, steps=1050, start=START):
    """Yields the time, the step and the tag. It validates every 200 steps."""
    time = start
    for step in range(1, steps + 1):
        time += step_time(step)
        if step % every == 0:
            yield time, step, "train/loss"
        if step % 200 == 0:
            time += pause
            yield time, step, "val/loss"
            time += after


def timeline_in(tmp_path, events, saves=(), saves_stop=False):
    (path := tmp_path / "events").write_bytes(b"".join(scalar(*each, 0.5) for each in events))
    with path.open("rb") as file:
        return timeline_of([read_events(file, 1, False)], None, saves, saves_stop, START)


def lengths(timeline, kind="validation"):
    return [each.seconds for each in timeline.pauses if each.kind == kind]


@pytest.mark.parametrize("every", [1, 10, 30])
def test_a_validation_is_timed_by_its_gap(tmp_path, every):
    timeline = timeline_in(tmp_path, run(every=every))
    assert lengths(timeline) == pytest.approx([5] * 5, abs=0.06)
    assert [each.step for each in timeline.pauses] == [200, 400, 600, 800, 1000]


def test_what_follows_a_result_is_not_validation(tmp_path):
    timeline = timeline_in(tmp_path, run(pause=0.5, after=9, every=30))
    assert lengths(timeline) == pytest.approx([0.5] * 5, abs=0.06)


def test_a_loss_that_is_logged_after_the_validation(tmp_path):
    events = [(t + 4.999 * (s % 200 == 0 and "train" in tag), s, tag) for t, s, tag in run()]
    assert lengths(timeline_in(tmp_path, events)) == pytest.approx([5] * 5, abs=0.06)


def test_a_result_that_is_numbered_by_its_epoch(tmp_path):
    events = [(t, s // 200 if "val" in tag else s, tag) for t, s, tag in run()]
    pauses = timeline_in(tmp_path, events).pauses
    assert len(pauses) == 5
    assert all(abs(each.seconds - 5) <= each.margin + 0.01 < 0.6 for each in pauses)


def test_a_log_of_epochs(tmp_path):
    events = [(t, s // 200, tag) for t, s, tag in run(every=200)]
    assert lengths(timeline_in(tmp_path, events)) == pytest.approx([5] * 4)


@pytest.mark.parametrize("validates_every", [1, 3])
def test_an_epoch_whose_loss_is_logged_as_it_begins_is_no_validation(tmp_path, validates_every):
    events = [(START + 20 * epoch, epoch, "train/loss") for epoch in range(13)]
    events += [(START + 20 * e + 19.9, e, "val/loss") for e in range(2, 12, validates_every)]
    assert max(lengths(timeline_in(tmp_path, sorted(events))), default=0) < 0.1


@pytest.mark.parametrize(
    "step_time",
    [lambda step: 30 if step % 170 == 0 else 0.1, lambda step: 0.3 if step % 400 > 150 else 0.1],
    ids=["stopped", "crowded"],
)
def test_gaps_that_nothing_names_are_no_pauses(tmp_path, step_time):
    timeline = timeline_in(tmp_path, run(pause=0.01, step_time=step_time, every=30))
    assert max(each.seconds - each.margin for each in timeline.pauses) < 0.02


def test_a_save_counts_only_as_far_as_training_stood_still(tmp_path):
    for stood, expected in ((3.0, 2.0), (0.0, 0.0)):
        events = list(run(pause=stood))
        ends = [time - stood + 2 for time, _, tag in events if "val" in tag]
        saves = [Checkpoint(end, end - 2, 1 << 30, "model.pt") for end in ends]
        timeline = timeline_in(tmp_path, [e for e in events if "train" in e[2]], saves)
        assert lengths(timeline, "checkpoint") == pytest.approx([expected] * 5, abs=0.01)


def test_a_save_right_after_a_result_takes_nothing_from_the_validation(tmp_path):
    events = list(run(after=2))
    results = [time for time, _, tag in events if "val" in tag]
    saves = [Checkpoint(time + 2, time - 0.003, 1 << 30, "model.pt") for time in results]
    assert lengths(timeline_in(tmp_path, events, saves)) == pytest.approx([5] * 5)


class Counting(io.FileIO):
    taken = 0

    def readinto(self, buffer):
        self.taken += (count := super().readinto(buffer))
        return count


def test_little_is_read_of_a_huge_file_but_its_marks_begin_at_the_start(tmp_path):
    path, events = tmp_path / "events", list(run(steps=20_050))
    with path.open("wb") as file:
        for time, step, tag in events:
            file.write(scalar(time, step, tag, 1 / step))
            picture = image(time, step, 500_000)
            file.write(picture[:100])
            file.seek(len(picture) - 100, os.SEEK_CUR)  # A hole, which takes no disk.
    assert path.stat().st_size > 1e9
    with io.BufferedReader(raw := Counting(path)) as file:
        timeline = timeline_of([read_events(file, 1, False)], None, (), False, START)
    assert raw.taken < 5e7
    assert lengths(timeline) == pytest.approx([5] * 12, abs=0.06)
    assert len(timeline.marks) <= 101
    assert timeline.marks[0].wall_time - START < (events[-1][0] - START) / 5


def test_a_damaged_or_unfinished_file_gives_what_is_whole(tmp_path):
    whole = b"".join(scalar(*each, math.nan) for each in run(steps=100))
    for rest in (scalar(START, 1, "train/loss", 1)[:-9], random.Random(0).randbytes(5000)):
        (path := tmp_path / "events").write_bytes(whole + rest)
        with path.open("rb") as file:
            for log in (read_events(file, 1, False), read_latest_events(file, False)):
                assert [each.step for each in log.losses["train/loss"]] == [*range(10, 101, 10)]
        marks = timeline_of([log], None, (), False, START).marks
        assert {each.loss for each in marks} == {None}


def stamp(time, digits=23):
    return datetime.fromtimestamp(time, timezone(timedelta(hours=5.5))).isoformat(
        " ", "milliseconds"
    )[:digits]


FORMATS = {
    "lines": lambda t, s, name: f"{stamp(t)} INFO secret iter {s}/9000, {name}: 0.25 lr=1e-3",
    "seconds": lambda t, s, name: f"[{stamp(t, 19)}] step {s:,} | {name} 0.25",
    "json": lambda t, s, name: json.dumps({"step": s, "time": t, name: 0.25}),
    "csv": lambda t, s, name: f"{s},{t}," + ("0.25," if "train" in name else ",0.25"),
}


@pytest.mark.parametrize("style", FORMATS)
def test_a_text_log_in_any_zone_without_its_earlier_runs(tmp_path, style):
    events = [*run(pause=20, start=START - 1000), *run()]
    lines = [FORMATS[style](t, s, tag.replace("/", "_")) for t, s, tag in events]
    header = "step,time,train_loss,val_loss" if style == "csv" else "Starting"
    (path := tmp_path / "log").write_text("\n".join([header, *lines, ""]))
    os.utime(path, (events[-1][0] + 3,) * 2)
    with path.open("rb") as file:
        timeline = timeline_of([read_text(file, START, MOST_BYTES)], None, (), False, START)
    assert len(timeline.pauses) >= 4
    assert all(abs(each.seconds - 5) <= each.margin + 0.01 < 1.5 for each in timeline.pauses)
    assert {each.loss for each in timeline.marks} == {0.25}
    assert b"secret" not in msgspec.json.encode(timeline)


def test_the_trainers_state_is_spread_over_the_time_since_it_began():
    rows = [Row(step, 0.5 * (step < 1500), 0.1, 0.0) for step in range(1100, 1700, 100)]
    rows += [Row(step, None, None, 5.0) for step in (1200, 1400, 1600)]
    state = State(START, 1000, START + 65 + 15, 1650, sorted(rows, key=lambda row: row.step))
    timeline = timeline_of([], state, (), True, START + 80)
    assert [each.end - START for each in timeline.pauses] == pytest.approx([25, 50, 75])
    assert [each.loss for each in timeline.marks] == [0.5, 0.5, 0.5, None, None]


def test_names():
    assert {role_of(each) for each in ("Loss/val", "valAcc", "eval/runtime")} == {"validation"}
    assert {role_of(each) for each in ("value_loss", "train/loss", "TotalLoss")} == {"loss"}
    assert {role_of(each) for each in ("loss_scale", "interval", "best_val_acc")} == {None}
