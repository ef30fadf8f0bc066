"""The benchmark's public programs: their lists, their captures, and how they are scored."""

import re
import sys
from dataclasses import replace
from functools import cache

import msgspec
import pytest
from msgspec.structs import replace as with_fields

from benchmarks.accuracy.packages import storage as package_storage
from benchmarks.accuracy.public import actions, first_tries, pauses, storage
from benchmarks.accuracy.public.capture import watch_seconds
from benchmarks.accuracy.public.measure import whole_cycles
from benchmarks.accuracy.public.run import all_runs
from benchmarks.accuracy.public.score import PublicScore, is_captured, score
from benchmarks.accuracy.public.tables import results
from benchmarks.accuracy.results import PAGE
from benchmarks.accuracy.running import launched
from benchmarks.accuracy.storage import DEFAULT_FOLDER, capture_path
from trainmon.render.formats import render
from trainmon.rules.catalogue import RULES
from trainmon.schema.redaction import without_source
from trainmon.schema.report import Location

RUNS = {run.name: run for run in all_runs()}
CAPTURED = [name for name, run in RUNS.items() if is_captured(run)]


@cache
def score_of(name):
    return score(RUNS[name])


def test_each_run_is_listed_once_with_a_commit_known_kinds_and_lines():
    assert len(RUNS) == len(all_runs())
    for run in RUNS.values():
        assert re.fullmatch("[0-9a-f]{40}", run.commit), run.name
        assert set(run.kinds) <= set(RULES), run.name
        assert run.marked_lines() or not run.kinds, run.name


@pytest.mark.parametrize("name", CAPTURED)
def test_a_capture_holds_no_source_and_no_frame_of_the_timers(name):
    ticks = storage.load(capture_path(storage.CAPTURES, name)).ticks
    assert list(map(without_source, ticks)) == ticks
    assert b"<timers>" not in msgspec.json.encode(ticks)
    assert all(render(score_of(name).report, format) for format in ("text", "html", "json"))


def test_the_docs_hold_the_results_on_public_programs():
    page = PAGE.read_text()
    assert results(list(map(score_of, CAPTURED))) in page
    assert actions.results(actions.action_scores(map(score_of, CAPTURED))) in page
    assert pauses.results(RUNS.values()) in page
    assert first_tries.results() in page


def test_a_rate_is_over_whole_cycles_and_leaves_out_the_time_stopped():
    turns = [(10.0, 11.0), (12.0, 13.0), (14.0, 15.0)]
    steps = [9.0, 10.25, 10.5, 12.25, 12.5, 14.25, 14.5]
    assert whole_cycles(steps, turns, cycle=2) == (4, 2.0)
    assert whole_cycles(steps, turns, cycle=6) is None


@pytest.mark.parametrize(("cycle", "seconds"), [(0.1, 12), (10, 22), (20, 30)])
def test_the_watch_covers_two_cycles_within_its_limits(cycle, seconds):
    assert watch_seconds(cycle) == pytest.approx(seconds)


@pytest.fixture(scope="module")
def found():
    """A real report that blames line 7 of a program, with a truth that agrees."""
    path = capture_path(DEFAULT_FOLDER, "packages-pyg-transform-each-time")
    report = package_storage.report_of(package_storage.load(path).ticks)
    place = Location("/program/examples/../lib/data.py", 7, "load")
    report = with_fields(report, findings=[with_fields(report.findings[0], location=place)])
    labels = {"kinds": [report.verdict], "lines": ["lib/data.py:5-7"], "cycle": 1}
    run = with_fields(all_runs()[0], backwards_per_step=1, **labels)
    rate = report.steps.per_second
    truth = storage.Truth(
        seconds=12, backwards_per_second=rate, phases={}, calls=[], outside_cores=0
    )
    return PublicScore(run, storage.Measurement(1.2, 1, 0), truth, report)


def labelled(scored, **labels):
    return replace(scored, run=with_fields(scored.run, **labels))


def test_a_faulty_run_needs_its_cause_line_and_rate(found):
    assert found.right
    assert not labelled(found, kinds=["gc"]).right
    assert not labelled(found, lines=["lib/data.py:8", "data.py:7"]).right
    assert not replace(found, report=with_fields(found.report, steps=None)).right


def test_a_step_may_hold_several_calls_of_backward(found):
    twice = with_fields(found.truth, backwards_per_second=2 * found.truth.backwards_per_second)
    assert replace(found, truth=twice).rate == "wrong"
    assert labelled(replace(found, truth=twice), backwards_per_step=2).rate == "right"


def test_the_measured_gain_decides_what_is_an_alarm_and_what_is_overlooked(found):
    silent = with_fields(found.report, verdict="healthy", findings=[])
    for gain, alarm, overlooked in ((1.09, True, False), (1.1, False, False), (1.2, False, True)):
        scored = replace(found, measured=storage.Measurement(gain, 1, 0))
        assert scored.false_alarm == alarm
        assert replace(scored, report=silent).wrongly_healthy == overlooked


def test_a_loss_is_within_the_watch_only_if_a_whole_cycle_is(found):
    assert found.within_watch
    assert not labelled(found, cycle=round(13 * found.truth.backwards_per_second)).within_watch


PROGRAM = """\
import torch
model = torch.nn.Linear(256, 256)
def loss():
    return model(torch.ones(256, 256)).sum()
while True:
    value = loss()
    value.backward()
"""


@pytest.mark.live
def test_the_timers_note_the_programs_own_lines_above_each_call(tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    timers = {"program": str(tmp_path.resolve())}
    with launched([sys.executable, "train.py"], {}, timers, cwd=tmp_path) as job:
        job.wait_for_training()
        steps = job.timeline.steps()
        calls = job.timeline.timed_calls(steps[0], steps[-1])
    assert {(call.phase, call.lines) for call in calls} == {
        ("forward", ("train.py:6", "train.py:4")),
        ("backward", ("train.py:7",)),
    }
