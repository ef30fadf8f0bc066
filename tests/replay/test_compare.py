import json

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.processes import trainmon
from tests.support.recordings import saved
from trainmon.render.comparison import render_comparison
from trainmon.render.formats import render
from trainmon.replay.compare import compare, is_slower
from trainmon.schema.pace import Steps
from trainmon.schema.report import Location, Row
from trainmon.schema.tick import Job

STARVED = t.report_of(t.job(t.STARVED, workers=1))
HEALTHY = t.report_of(t.job(t.COMPUTING))


def compared(before, after):
    old, new = (
        None if each is None else Steps(each[0], "counter", None, each[1])
        for each in (before, after)
    )
    return compare(replace(STARVED, steps=old), replace(HEALTHY, steps=new), ("a", "b"))


def test_a_fix_shows_in_rate_phases_and_findings():
    result = compared((5, 0.3), (25, 0.4))
    assert (result.change.difference, result.change.margin, result.change.ratio) == (20, 0.5, 5)
    assert [(p.phase, p.before_ms, p.after_ms) for p in result.phases][:2] == [
        ("data", 160, 0),
        ("backward", 26, 26),
    ]
    assert ([each.kind for each in result.gone], result.new) == (["slow_workers"], [])
    assert "+20.0 ± 0.5" in render_comparison(result, "text")
    assert "| data | run.py:10 | 160 | not seen | -160 |" in render_comparison(result, "md")


def test_a_report_without_a_breakdown_is_compared_by_phase():
    result = compare(replace(STARVED, breakdown=None), HEALTHY, ("a", "b"))
    assert result.breakdown is None
    assert "| data, ms a step | 160 | 0.0 | -160 |" in render_comparison(result, "md")


@pytest.mark.parametrize(
    ("after", "slower", "words"),
    [
        ((8, 0.1), True, "After is slower"),
        ((9.5, 0.1), False, "After is slower"),
        ((8, 3.0), False, "No clear change"),
        ((8, None), True, "cannot be told"),
        (None, None, "cannot be compared"),
    ],
)
def test_only_a_clear_loss_fails(after, slower, words):
    result = compared((10, 0.1), after)
    assert (is_slower(result, 0.1), words in result.summary) == (slower, True)


def test_the_margin_follows_from_how_the_rate_varied():
    uneven = t.scripted(t.training, 24, steps_at=lambda time: 4 * time + 2 * max(0, time - 12))
    assert t.report_of(uneven).steps.margin == pytest.approx(0.66, abs=0.05)
    assert HEALTHY.steps.margin == 0


def test_the_command_takes_a_recording_and_a_report(tmp_path):
    fast = saved(t.scripted(t.training, 10, steps_at=lambda time: 10 * time), tmp_path / "a.tmon")
    (slow := tmp_path / "b.json").write_text(render(HEALTHY, "json"))
    worse = trainmon("compare", fast, slow, "--fail-slower", "10%", "--format", "json")
    assert (worse.returncode, json.loads(worse.stdout)["change"]["ratio"]) == (1, 0.5)
    assert trainmon("compare", slow, fast, "--fail-slower", "10%").returncode == 0
    assert "the very file" in trainmon("compare", slow, fast, "-o", slow).stderr


def test_text_from_the_job_stays_text_in_markdown():
    job = Job(1, "h", "t.py <img src=x> [a](https://b) | *c* @team")
    text = render(t.report_of(t.job(t.COMPUTING, job=job)), "md")
    assert r"\<img src=x\> \[a\](https\://b) \| \*c\* \@team" in text


def test_work_is_judged_in_samples_where_both_runs_have_them():
    small, large = Steps(50, "counter", 800, 1.0), Steps(30, "counter", 3840, 1.0)
    result = compare(replace(HEALTHY, steps=small), replace(HEALTHY, steps=large), ("a", "b"))
    assert (result.change.ratio, result.change_in_samples.ratio) == (0.6, 4.8)
    assert "faster, with 4.8 times as many samples" in result.summary
    assert is_slower(result, 0.1) is False
    assert "| Samples a second | 800 ± 16.0 |" in render_comparison(result, "md")


def test_a_clear_gain_over_an_unsteady_run_is_clear_as_a_ratio_too():
    result = compared((10, 12), (80, 5))
    assert (result.change.low, result.change.high) == (pytest.approx(3.6, abs=0.1), None)
    assert "After is faster" in result.summary


def pausing(seconds, period, length, stack=t.SAVING):
    """Takes 50 steps a second, but for the end of each period."""
    stepping = period - length

    def stack_at(time):
        return stack if time % period >= stepping else t.training(time)

    def steps_at(time):
        return 50 * (time // period * stepping + min(time % period, stepping))

    return t.report_of(t.scripted(stack_at, seconds, steps_at=steps_at))


@pytest.mark.parametrize("stack", [t.SAVING, t.OTHER])
@pytest.mark.parametrize(("seconds", "period"), [(12, 3), (24, 5), (22, 10), (29, 10)])
def test_a_recurring_pause_is_no_noise(seconds, period, stack):
    before = pausing(seconds, period, 0.4 * period, stack)
    assert abs(before.steps.per_second - 30) <= before.steps.margin + 0.01 < 5
    assert "After is faster" in compare(before, pausing(seconds, period, 0), ("a", "b")).summary


def test_where_the_window_cuts_a_cycle_is_no_change():
    result = compare(pausing(20, 10, 4), pausing(26, 10, 4), ("a", "b"))
    assert result.change.ratio > 1.1
    assert "No clear change" in result.summary


def test_a_long_pause_that_came_once_leaves_no_margin():
    once = pausing(14, 10, 6)
    assert once.steps.margin is None
    result = compare(once, HEALTHY, ("a", "b"))
    assert "cannot be told" in result.summary
    assert "came only once" in " ".join(result.notes)


def paired(before, after):
    """From each line's number and text, the numbers of those that are taken for one."""

    def report(lines):
        places = (Location("/w/t.py", line, "main", text) for line, text in lines.items())
        rows = [Row(phase="other", location=each, share=0.3, ms_per_step=3) for each in places]
        return replace(HEALTHY, breakdown=rows)

    changes = compare(report(before), report(after), ("a", "b")).breakdown
    return {tuple(at and at.line for at in (c.before_location, c.after_location)) for c in changes}


@pytest.mark.parametrize(
    ("before", "after", "pairs"),
    [
        ({5: "plot(x)", 6: "save(y)"}, {5: "save(y)"}, {(5, None), (6, 5)}),
        ({5: "score(x, n=1000)"}, {9: "score(x, n=10)"}, {(5, 9)}),
        ({5: "plot(x)"}, {5: "time.sleep(1)"}, {(5, None), (None, 5)}),
        ({5: "f(x)", 8: "f(x)"}, {7: "f(x)", 10: "f(x)"}, {(5, 7), (8, 10)}),
        ({5: None, 8: None}, {7: None, 10: None}, {(5, 7), (8, 10)}),
        ({5: None, 8: None}, {8: None}, {(5, None), (8, 8)}),
    ],
)
def test_rows_are_paired_across_an_edit(before, after, pairs):
    assert paired(before, after) == pairs
