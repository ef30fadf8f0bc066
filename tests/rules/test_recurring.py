"""Pauses that come back: their period, their length, and a live verdict that holds still."""

from itertools import groupby

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import kinds, live_reports, report_of, scripted
from trainmon.render.text import render_text
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.tick import SourceLine

SAVING = t.in_loop(14, "torch/serialization.py:1:save")
VALIDATING = t.in_loop(14, "/work/run.py:70:evaluate", t.CALL, "/work/net.py:5:forward")
COMPILING = t.in_loop(11, "torch/_dynamo/convert_frame.py:1:_compile")


def pausing(stack, period, length, first=1.0, otherwise=t.training):
    return lambda time: (
        stack if time >= first and (time - first) % period < length else otherwise(time)
    )


def verdicts(ticks):
    return [verdict for verdict, _ in groupby(each.verdict for each in live_reports(ticks))]


@pytest.mark.parametrize("first", [0.0, 1.0, 2.5])
def test_the_cost_is_that_of_whole_periods_wherever_the_window_cuts(first):
    report = report_of(scripted(pausing(SAVING, 4, 1.2, first), 10, rate=50))
    (event,) = report.events
    assert (event.period_seconds, event.length_seconds) == pytest.approx((4, 1.2), abs=0.05)
    assert report.findings[0].cost == pytest.approx(0.3, abs=0.01)
    assert "checkpoint every 4.0 s, 1.2 s each, at run.py:14" in render_text(report)


def test_one_save_is_no_finding():
    report = report_of(scripted(pausing(SAVING, 99, 4, first=3), 10))
    assert (report.verdict, report.events) == ("unknown", [])
    assert "4.0 s went to saving a checkpoint, at run.py:14" in report.summary


def test_a_stray_sample_does_not_make_two_passes_of_one():
    in_pass = pausing(VALIDATING, 99, 6, first=2)
    assert kinds(report_of(scripted(lambda at: t.FORWARD if at == 5 else in_pass(at), 10))) == []


def test_validation_is_placed_in_its_own_code_and_not_in_the_model():
    report = report_of(scripted(pausing(VALIDATING, 3, 1), 10))
    assert (report.verdict, str(report.findings[0].location)) == ("validation", "run.py:70")


def test_a_save_that_is_rarer_than_the_short_window_counts_and_stays():
    ticks = scripted(pausing(SAVING, 42, 9, first=20), 200)
    assert verdicts(ticks)[-1:] == ["checkpoint"]
    assert verdicts(ticks).count("checkpoint") == 1
    assert "every 42 s, 9.0 s each" in list(live_reports(ticks))[-1].summary


def test_a_rare_cheap_save_leaves_a_healthy_job_healthy_and_is_listed():
    ticks = scripted(pausing(SAVING, 150, 5, first=60), 240)
    assert verdicts(ticks) == ["unknown", "healthy"]
    assert [event.period_seconds for event in list(live_reports(ticks))[-1].events] == [150]


def test_a_finding_outlasts_a_validation_pass_that_fills_the_window():
    def starved(time):
        return t.WAITING if time * t.STEP_RATE % 1 < 0.6 else t.BACKWARD

    ticks = scripted(pausing(VALIDATING, 999, 45, first=100, otherwise=starved), 190, workers=1)
    assert verdicts(ticks) == ["unknown", "slow_workers"]


def test_a_pause_that_no_longer_comes_is_forgotten():
    early = pausing(SAVING, 10, 4)
    ticks = scripted(lambda time: early(time) if time < 40 else t.training(time), 110)
    assert verdicts(ticks)[-2:] == ["checkpoint", "healthy"]


def test_a_loss_at_the_threshold_does_not_flicker():
    def hovering(time):
        share = 0.145 + 0.035 * (1 if time // 40 % 2 == 0 else -1)
        return t.WAITING if time * 7.3 % 1 < share else t.training(time)

    assert verdicts(scripted(hovering, 170, workers=1)).count("slow_workers") == 1


def test_two_faults_are_both_reported_by_cost():
    lines = (
        *t.LINES[:3],
        SourceLine("/work/run.py", 14, "gc.collect()", "collect", "gc.collect()"),
    )
    collecting = pausing(t.OTHER, 2, 0.4, first=0.1)
    report = report_of(scripted(pausing(VALIDATING, 2, 0.8, otherwise=collecting), 10, lines=lines))
    assert kinds(report) == ["validation", "gc"]


def test_the_first_compilation_is_starting_and_a_later_one_is_not():
    in_pieces = pausing(t.FORWARD, 2, 0.2, otherwise=lambda _: COMPILING)
    assert report_of(scripted(in_pieces, 10, steps_at=lambda _: 0)).verdict == "starting"
    assert report_of(scripted(pausing(COMPILING, 2, 1), 10)).verdict == "recompile"


@pytest.mark.parametrize(
    ("first_wait", "found"), [(0.25, ["slow_workers"]), (1.2, ["worker_restart", "slow_workers"])]
)
def test_a_restart_is_not_blamed_for_the_time_that_any_batch_takes(first_wait, found):
    forking = t.in_loop(10, "torch/utils/data/dataloader.py:1:_shutdown_workers")

    def epochs(time):
        if time % 2 < first_wait:
            return forking if time % 2 < 0.03 else t.WAITING
        return t.WAITING if time * 5 % 1 < 0.7 else t.BACKWARD

    assert kinds(report_of(scripted(epochs, 10, rate=100, workers=1))) == found


def test_restarts_that_fall_between_readings_are_not_slow_workers():
    forking = t.in_loop(10, "torch/utils/data/dataloader.py:1:_shutdown_workers")

    def epochs(time):
        if time % 2 < 0.8:
            return forking if time % 4 < 0.03 else t.WAITING
        return t.training(time)

    def counted(tick):
        readings = []
        for time in (tick.time - 0.75 + quarter / 4 for quarter in range(4)):
            counter = LoopCounter("/work/run.py", "fit", "step", int(max(0, time % 2 - 0.8) * 20))
            readings.append(CounterReading(time, (counter,)))
        return replace(tick, progress=Progress(tuple(readings)))

    report = report_of(map(counted, scripted(epochs, 16, rate=100, workers=1)))
    assert kinds(report) == ["worker_restart"]
    assert report.findings[0].cost == pytest.approx(0.4, abs=0.03)


@pytest.mark.parametrize(("later_rate", "verdict"), [(2, "checkpoint"), (40, "unknown")])
def test_a_pause_is_over_only_if_the_samples_would_have_shown_it(later_rate, verdict):
    seen = scripted(pausing(SAVING, 2, 0.8), 14, rate=40)
    unseen = scripted(t.training, 19, rate=later_rate)[len(seen) :]
    assert list(live_reports(seen + unseen))[-1].verdict == verdict
