"""Every second is in one row, and a row lives as long as the watch."""

from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.recordings import saved
from tests.support.ticks import in_loop, job, kinds, live_reports, report_of, scripted
from trainmon.replay.files import load_report
from trainmon.schema.tick import SourceLine

UPLOADING = in_loop(14, f"{t.PYTHON}/subprocess.py:1:run")
UNNAMED_USE = in_loop(14, "/work/run.py:70:third", t.CALL, "/work/net.py:5:forward")


def pausing(stack, period, length, seconds, **options):
    """It trains, and then stands in `stack` for the last `length` of each period."""

    def steps_at(time):
        return t.STEP_RATE * (
            time // period * (period - length) + min(time % period, period - length)
        )

    def stack_at(time):
        return stack if time % period >= period - length else t.training(time)

    return scripted(stack_at, seconds, steps_at=steps_at, **options)


def row_at(report, line, file="run.py"):
    (row,) = (each for each in report.breakdown if str(each.location) == f"{file}:{line}")
    return row


@given(st.lists(st.integers(0, 30), min_size=6, max_size=6).filter(any))
def test_the_rows_add_up_to_one_costliest_first(weights):
    stacks = (t.WAITING, t.FORWARD, t.BACKWARD, t.SAVING, t.OTHER, UNNAMED_USE)
    shares = {each: weight / sum(weights) for each, weight in zip(stacks, weights, strict=True)}
    rows = [each.share for each in report_of(job(shares, seconds=4)).breakdown]
    assert (sum(rows), rows) == (pytest.approx(1), sorted(rows, reverse=True))


def test_a_row_says_what_its_line_costs_and_why():
    report = report_of(job(t.STARVED, workers=1))
    waiting, backward = row_at(report, 10), row_at(report, 12)
    assert (waiting.share, waiting.ms_per_step, waiting.period_seconds) == (0.8, 160, None)
    assert (waiting.resource, waiting.trains, waiting.kind) == ("workers", False, "slow_workers")
    assert (backward.resource, backward.trains, backward.kind) == ("cpu", True, None)


def test_time_that_was_not_sampled_is_a_row_and_no_sample_stands_for_it():
    ticks = scripted(lambda at: t.SAVING if 9.8 < at < 10 else t.training(at), 30)
    ticks[11:22] = [replace(tick, tracks=()) for tick in ticks[11:22]]
    rows = {each.phase: each.share for each in report_of(ticks).breakdown}
    assert rows[None] == pytest.approx(1 / 3, abs=0.04)
    assert rows["checkpoint"] < 0.01


def test_layers_count_for_the_models_call_and_a_costly_line_in_it_for_itself():
    layers = {in_loop(11, t.CALL, f"/work/net.py:{n}:forward", t.CALL): 0.05 for n in (5, 6, 7)}
    degrees = in_loop(11, t.CALL, "/work/net.py:8:forward", "/work/net.py:20:degrees")
    report = report_of(job({**layers, degrees: 0.45, t.BACKWARD: 0.4}))
    assert (row_at(report, 11).share, row_at(report, 20, "net.py").share) == (0.15, 0.45)


@pytest.mark.parametrize(("period", "length"), [(50, 14), (200, 56)])
def test_a_rare_pause_in_any_code_is_found_live_and_stays(period, length):
    reports = list(live_reports(pausing(UPLOADING, period, length, 3 * period + 20, rate=10)))
    verdicts = [verdict for verdict, _ in groupby(each.verdict for each in reports)]
    assert (verdicts[-1], verdicts.count("costly_code")) == ("costly_code", 1)
    for report in reports[2 * period :: 7]:
        row = row_at(report, 14)
        assert (row.share, report.findings[0].cost) == pytest.approx((0.28, 0.28), abs=0.01)
        assert (row.period_seconds, row.resource) == (pytest.approx(period), "waiting")
        assert row_at(report, 12).ms_per_step == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize("minutes", [3, 30])
def test_and_in_a_report_of_any_length(tmp_path, minutes):
    ticks = pausing(UPLOADING, 50, 14, 60 * minutes + 20, rate=10)
    report = load_report(saved(ticks, tmp_path / "job.tmon"))
    (finding,), (event,) = report.findings, report.events
    assert (finding.kind, finding.location.line) == ("costly_code", 14)
    assert (finding.cost, row_at(report, 14).share) == pytest.approx((0.28, 0.28), abs=0.01)
    assert (event.kind, event.period_seconds) == ("costly_code", pytest.approx(50))


def test_a_model_call_in_which_no_step_passes_is_no_forward_pass_without_any_source():
    report = report_of(pausing(UNNAMED_USE, 6, 3, 20))
    assert (kinds(report), str(report.findings[0].location)) == (["costly_code"], "run.py:70")


def test_a_job_that_was_stopped_within_its_model_has_no_pause_there():
    assert "other" not in report_of(pausing(t.FORWARD, 40, 30, 45)).phases


@pytest.mark.parametrize(
    ("flow", "verdict"), [("aside", "validation"), ("backward", "healthy"), (None, "healthy")]
)
def test_a_second_model_call_in_each_step_trains_unless_it_surely_feeds_nothing(flow, verdict):
    flows = {11: "backward", 12: "backward", 14: flow}
    lines = tuple(SourceLine("/work/run.py", n, "", flow=each) for n, each in flows.items())
    ticks = job({t.FORWARD: 0.25, t.BACKWARD: 0.45, UNNAMED_USE: 0.3}, lines=lines)
    assert report_of(ticks).verdict == verdict


def test_a_pause_that_grows_into_the_window_is_no_slowing_down():
    def stack_at(time):
        return UPLOADING if time % 10 > 10 - (time // 10 + 0.5) * 1.5 else t.training(time)

    def steps_at(time):
        return sum(stack_at(tenth / 10) != UPLOADING for tenth in range(int(10 * time))) / 2

    assert kinds(report_of(scripted(stack_at, 40, steps_at=steps_at))) == ["costly_code"]
