"""How the public programs' first actions are followed, and how the next pause is scored."""

import os
import sys
from dataclasses import replace
from itertools import accumulate
from types import SimpleNamespace

import pytest
from msgspec.structs import replace as with_fields

from benchmarks.accuracy.public import actions, pauses, storage
from benchmarks.accuracy.public.follow import follow, is_composed, with_pauses
from benchmarks.accuracy.public.following import plan_for
from benchmarks.accuracy.public.measure import between_pauses
from benchmarks.accuracy.public.programs import Programs, require_confirmation
from benchmarks.accuracy.public.run import Pause, all_runs
from benchmarks.accuracy.running import JobFailed
from benchmarks.accuracy.storage import capture_path
from trainmon.rules.catalogue import RULES
from trainmon.schema.report import Action, Location, Speedup

RUNS = {run.name: run for run in all_runs()}


def at(file, line):
    return Location(f"/program/{file}", line, "<module>")


def test_each_twin_and_pause_has_known_kinds_and_a_period_within_its_cycle():
    for run in RUNS.values():
        for twin in run.twins:
            assert set(twin.kinds) <= set(RULES), run.name
            assert twin.cycle % (twin.pause_every or 1) == 0, run.name
            assert twin.by != "edit" or twin.edit or twin.is_fixed, run.name
        for pause in run.pauses:
            assert pause.kind in ("validation", "checkpoint", "logging"), run.name
            assert run.cycle % pause.every == 0, run.name


def test_a_flag_goes_to_the_program_as_it_is_and_its_value_sets_the_period():
    place = at("examples/ode_demo.py", 174)
    action = Action("", settings={"--test_freq": 400}, times=21, location=place)
    plan = plan_for(RUNS["ode-demo"], "logging", action)
    assert (plan.flags, plan.changes, plan.period) == (["--test_freq", "400"], {}, 400)


def test_other_settings_go_to_the_edited_copy_with_their_line_and_threads():
    settings = {"num_workers": 1, "persistent_workers": True}
    action = Action("", settings=settings, threads=1, location=at("main.py", 44))
    plan = plan_for(RUNS["pytorch-cifar"], "loader_in_main", action)
    assert plan.changes == {"settings": settings, "threads": 1, "line": "main.py:44"}
    assert (plan.flags, plan.twin.cycle) == ([], RUNS["pytorch-cifar"].cycle)


@pytest.mark.parametrize(
    ("effect", "place", "edit"),
    [
        ("training", None, "smaller"),
        ("none", None, "cache"),
        ("none", at("super_resolution/dataset.py", 13), "decode"),
        ("none", at("super_resolution/model.py", 13), None),
        ("numerics", None, None),
    ],
)
def test_an_edit_is_told_by_its_effect_and_line(effect, place, edit):
    action = Action("", effect=effect, location=place)
    plan = plan_for(RUNS["examples-super-resolution"], "slow_workers", action)
    assert (plan and plan.twin.edit) == edit


def test_the_fixed_twins_gain_is_reused_only_for_its_own_change(tmp_path):
    run, kind, action = RUNS["cleanrl-ppo"], "slow_rollout", Action("", times=4)
    plan, fixed = plan_for(run, kind, action), storage.Measurement(1.7, 1, 0)
    followed = follow(run, Programs(tmp_path), kind, action, plan, fixed)
    assert (followed.gain, followed.how) == (1.7, "reused")
    assert plan_for(run, kind, Action("", times=8)) is None


def times_of_steps(count, period, offset=0):
    """Steps of 1 s, and a pause of 10 s after each `period` of them."""
    return list(accumulate(1 + 10 * (step % period == offset) for step in range(count)))


@pytest.mark.parametrize("offset", [0, 1])
def test_a_composed_gain_is_that_of_whole_periods(offset):
    job_rate, twin_rate = 10 / (10 + 10), 40 / (40 + 10)
    steps = times_of_steps(100, 40, offset)
    between = between_pauses(steps, [(30.0, 200.0)], cycle=10, period=40)
    assert between.rate == 1
    assert with_pauses(between.rate / job_rate, 4) == pytest.approx(twin_rate / job_rate)


@pytest.mark.parametrize(
    ("times", "step_seconds", "composed"), [(10, 0.1, True), (10, 0.001, False), (2, 1, False)]
)
def test_only_pauses_that_are_far_apart_are_composed(times, step_seconds, composed):
    action = Action("", times=times, location=at("main.py", 144))
    assert is_composed(plan_for(RUNS["gin"], "validation", action), step_seconds) == composed


@pytest.mark.parametrize(
    ("times", "low", "high", "mark"),
    [(9, 1.2, 1.8, "right"), (9, 1.5, 1.8, "wrong"), (9, 1.1, 1.8, "wrong"), (8, 1.2, 1.8, "null")],
)
def test_a_gain_counts_only_in_a_narrow_range_of_the_followed_action(times, low, high, mark):
    action = Action("Validate less often.", times=9, location=at("main.py", 144))
    saved = storage.Followed(
        kind="validation", action=action, gain=1.4, how="composed", outside_cores=0
    )
    today = with_fields(action, times=times, speedup=Speedup(low, high))
    scored = actions.ActionScore(RUNS["gin"], "validation", today, saved)
    assert scored.gain == mark
    assert ("not followed" in actions.results([scored])) == (mark == "null")
    assert "| Actions with settings |  | - |" in actions.results([scored])


@pytest.mark.live
def test_a_twin_is_given_the_action_and_must_confirm_it(tmp_path):
    (tmp_path / "env/bin").mkdir(parents=True)
    (tmp_path / "env/bin/python").symlink_to(sys.executable)
    (tmp_path / "gin/followed").mkdir(parents=True)
    (tmp_path / "gin/followed/main.py").write_text(
        "import os, sys; print(sys.argv[-1], os.environ['FOLLOWED_ACTION'])"
    )
    with Programs(tmp_path).following(RUNS["gin"], ["--flag"], {"times": 3}) as twin:
        os.waitid(os.P_PID, twin.process.pid, os.WEXITED | os.WNOWAIT)
        with pytest.raises(JobFailed, match=r'(?s)did not confirm.*--flag \{"times": 3\}'):
            require_confirmation(twin)


def test_a_true_pause_is_a_long_gap_where_its_label_places_one():
    label, steps = Pause(kind="validation", lines=[], every=10, offset=1), times_of_steps(25, 10, 1)
    found = pauses.true_pauses([label], steps)
    assert [(each.start, each.end) for each in found] == [(1, 12), (21, 32), (41, 52)]
    assert pauses.true_pauses([with_fields(label, offset=5)], steps) == []


def asked(*starts):
    """The score of a real capture, had its job paused for 0.5 s at these moments."""
    capture = storage.load(capture_path(storage.CAPTURES, "gin"))
    ends = [start + after for start in starts for after in (-0.02, -0.01, 0, 0.5)]
    label = Pause(kind="validation", lines=["main.py:144"], every=4, offset=3)
    capture = with_fields(capture, truth=with_fields(capture.truth, backward_ends=ends))
    return pauses.score_pause(with_fields(RUNS["gin"], pauses=[label]), capture)


def test_the_report_is_the_first_that_is_early_enough_before_the_next_pause():
    scored = asked(1, 4.5, 10)
    assert scored.coming.start == 10
    assert 4.5 <= scored.asked_at < 6
    assert asked(1, 4.5, 1000) is None


def test_the_matching_entry_needs_the_line_and_the_time():
    scored = asked(8)

    def marks(*entries):
        upcoming = [
            SimpleNamespace(kind=kind, location=at("main.py", line), seconds=by * scored.seconds)
            for kind, line, by in entries
        ]
        announced = replace(scored, upcoming=upcoming)
        return announced.line, announced.time

    assert marks(("checkpoint", 150, 0.5), ("validation", 144, 1.09)) == ("right", "right")
    assert marks(("validation", 144, 0.89)) == ("right", "wrong")
    assert marks(("validation", 60, 1)) == ("wrong", "right")
    assert marks(("checkpoint", 150, 1)) == ("null", "null")
