"""Losses that are each too small for a finding, and together are one."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.recordings import saved
from trainmon.recording.writer import Writer
from trainmon.replay.files import load_report
from trainmon.session.watch import Watch

MINUTES = 40


def saving(period, stack_otherwise=t.training):
    return lambda time: t.SAVING if time % period > 0.92 * period else stack_otherwise(time)


def stalling(time):
    return t.LOADING if 600 < time < 792 else t.training(time)


def write_as_0_2(monkeypatch):
    add = Writer.add

    def without_small_losses(writer, tick, digest):
        add(writer, tick, digest and replace(digest, events=None, minor=None))

    monkeypatch.setattr(Writer, "add", without_small_losses)


@pytest.mark.parametrize(("period", "of_0_2"), [(100, True), (600, False)])
def test_a_long_report_adds_up_a_passing_stall_and_checkpoints(
    period, of_0_2, tmp_path, monkeypatch
):
    if of_0_2:
        write_as_0_2(monkeypatch)
    ticks = t.scripted(saving(period, stalling), 60 * MINUTES, rate=10)
    report = load_report(saved(ticks, tmp_path / "run.tmon"))
    costs = {each.kind: each.cost for each in report.findings}
    assert costs == pytest.approx({"loader_in_main": 0.08, "checkpoint": 0.08}, abs=0.02)
    (event,) = report.events
    assert event.kind == "checkpoint"
    assert event.period_seconds == pytest.approx(period, rel=0.05)


def test_a_long_healthy_report_still_lists_its_pauses(tmp_path):
    report = load_report(saved(t.scripted(saving(300), 1500, rate=10), tmp_path / "run.tmon"))
    assert (report.verdict, [each.kind for each in report.events]) == ("healthy", ["checkpoint"])


def test_a_short_report_adds_up_two_pauses():
    def logging(time):
        logs = 0.4 < time / 10 % 1 < 0.49
        return (
            t.in_loop(14, "torch/utils/tensorboard/writer.py:1:add_image")
            if logs
            else t.training(time)
        )

    assert t.report_of(t.scripted(saving(10), 60)).verdict == "healthy"
    report = t.report_of(t.scripted(saving(10, logging), 60))
    assert sorted(t.kinds(report)) == ["checkpoint", "logging"]


def test_only_a_part_of_a_long_recording_of_0_2_is_judged_again(tmp_path, monkeypatch):
    write_as_0_2(monkeypatch)
    path = saved(t.scripted(t.training, 60 * MINUTES, rate=10), tmp_path / "run.tmon")
    add, judged = Watch.add, []
    monkeypatch.setattr(Watch, "add", lambda *a, **k: judged.append(1) or add(*a, **k))
    report = load_report(path)
    assert len(judged) < 900
    assert any("estimated from 10 min" in note for note in report.notes)
