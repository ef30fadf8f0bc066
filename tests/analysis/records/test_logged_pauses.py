"""How the pauses and speeds in a job's records enter its report."""

import pytest
from msgspec.structs import replace

from tests.support.ticks import (
    COMPUTING,
    SAVING,
    STEP_RATE,
    job,
    kinds,
    live_reports,
    report_of,
    scripted,
    training,
)
from trainmon.schema.records import LoggedPause, Mark, Records, Timeline
from trainmon.schema.samples import Frame
from trainmon.schema.setup import Interval, Option, Setup

NOW = 1.8e9


def logged(kind, lengths, period=100, last=-30, **fields):
    ends = (last - period * back for back in reversed(range(len(lengths))))
    return tuple(
        LoggedPause(kind, NOW + end, length, 0.0, 400 * (at + 1), **fields)
        for at, (end, length) in enumerate(zip(ends, lengths, strict=True))
    )


def with_past(ticks, pauses=(), marks=(), **fields):
    records = Records(timeline=Timeline(NOW, marks, pauses))
    return [replace(tick, records=records, **fields) for tick in ticks]


def test_a_logged_pause_is_a_finding_with_its_line_and_option():
    at = Frame("/work/run.py", 20, "fit")
    intervals = (
        Interval(Frame("/work/run.py", 16, "fit"), (17, 17), 10),
        Interval(at, (21, 22), 400, Option("--eval-every", 400)),
    )
    pauses = logged("validation", [20, 20, 20])
    report = report_of(
        with_past(job(COMPUTING, seconds=4), pauses, setup=Setup(intervals=intervals))
    )
    (finding,) = report.findings
    assert (finding.kind, finding.cost, finding.location.line) == ("validation", 0.2, 20)
    assert finding.actions[0].settings == {"--eval-every": 2000}
    assert [(e.kind, e.source, e.count) for e in report.events] == [("validation", "log", 3)]
    (row,) = (each for each in report.breakdown if each.phase == "validation")
    assert (row.share, row.period_seconds, row.kind) == (0.2, 100, "validation")
    assert row.ms_per_step == pytest.approx(20_000 / 400, rel=0.01)


@pytest.mark.parametrize(
    "pauses",
    [
        logged("validation", [1, 60, 1]),
        logged("validation", [1, 60]),
        logged("validation", [60]),
        logged("validation", [20, 20, 20], last=-500),
        logged("checkpoint", [20, 20, 20], stops_training=False),
    ],
    ids=["stopped in one", "stopped in one of two", "once", "over", "perhaps in the background"],
)
def test_what_does_not_prove_a_loss_is_no_finding(pauses):
    assert report_of(with_past(job(COMPUTING), pauses)).verdict == "healthy"


def saving_every_20_s(seconds):
    """It saves from 0 to 4, from 20 to 24, and so on."""

    def steps_at(time):
        return STEP_RATE * (100 + 16 * (time // 20) + max(0, time % 20 - 4))

    return scripted(lambda t: SAVING if t % 20 < 4 else training(t), seconds, steps_at=steps_at)


def test_a_pause_that_is_both_logged_and_watched_counts_once():
    pauses = logged("checkpoint", [4, 4, 4], period=20, last=4)
    report = report_of(with_past(saving_every_20_s(30), pauses))
    (event,) = report.events
    assert (event.count, event.period_seconds) == (4, pytest.approx(20, abs=0.1))
    assert report.findings[0].cost == pytest.approx(0.2, abs=0.01)
    assert report.findings[0].location.line == 14


def test_the_samples_take_over_from_the_records():
    pauses = logged("checkpoint", [4, 4, 4], period=20, last=-16)
    reports = list(live_reports(with_past(saving_every_20_s(70), pauses)))[10:]
    assert {tuple(kinds(each)) for each in reports} == {("checkpoint",)}
    assert all(each.findings[0].cost == pytest.approx(0.2, abs=0.02) for each in reports)
    assert [each.events[0].source for each in (reports[0], reports[-1])] == ["log", "watched"]


def test_a_logged_pause_that_does_not_come_again_is_dropped():
    ticks = with_past(job(COMPUTING, seconds=40), logged("validation", [5, 5], period=20, last=-5))
    reports = list(live_reports(ticks))
    assert (reports[10].verdict, reports[-1].verdict) == ("validation", "healthy")


def marks_of(rates):
    return tuple(Mark(NOW - 60 * (len(rates) - at), r, 0.5, 0.1) for at, r in enumerate(rates))


def test_the_chart_starts_at_the_runs_start_and_a_note_says_when_it_slowed():
    report = report_of(with_past(job(COMPUTING), marks=marks_of([10.0] * 30 + [5.0] * 20)))
    first = report.earlier[0]
    assert (first.seconds, first.steps_per_second, first.loss) == (-3000, 10, 0.5)
    assert any("used to be faster" in each and "21 min ago" in each for each in report.notes)


def test_a_slow_spell_that_passed_and_an_unknown_unit_claim_nothing():
    rates = [500.0] * 20 + [200.0] * 25 + [500.0] * 5
    report = report_of(with_past(job(COMPUTING), marks=marks_of(rates)))
    assert {each.steps_per_second for each in report.earlier} == {None}
    assert not any("used to be" in each for each in report.notes)
