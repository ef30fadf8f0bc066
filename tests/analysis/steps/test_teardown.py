"""What a job does after its last step is no part of its training."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.schema.progress import Loop
from trainmon.schema.tick import SourceLine

AFTERWARDS = t.stack("/work/run.py:91:<module>", "/work/run.py:70:export")


def trains_for_ten_seconds(then, seconds=18, loops=(), **options):
    """`loops` are around both the call that trains and the one that follows it."""
    calls = (SourceLine("/work/run.py", n, "...", loops=loops, flow="aside") for n in (90, 91))
    return t.scripted(
        lambda time: t.training(time) if time < 10 else then,
        seconds,
        steps_at=lambda time: t.STEP_RATE * min(time, 10),
        **{"lines": (*t.LINES, *calls)} | options,
    )


def ended(ticks):
    return [*ticks[:-1], replace(ticks[-1], ended=True, processes=())]


@pytest.mark.parametrize(
    "ticks",
    [
        trains_for_ten_seconds(AFTERWARDS),
        ended(trains_for_ten_seconds(AFTERWARDS)),
        ended(trains_for_ten_seconds(AFTERWARDS, lines=())),
    ],
    ids=["left its loop", "ended", "ended, without source"],
)
def test_time_after_the_last_step_does_not_lower_the_rate(ticks):
    report = t.report_of(ticks)
    assert (report.verdict, report.window.seconds) == ("healthy", 10)
    assert report.steps.per_second == pytest.approx(t.STEP_RATE, rel=0.02)
    assert any(note.startswith("Training ended") for note in report.notes)


def test_the_last_stack_is_still_the_teardown():
    report = t.report_of(ended(trains_for_ten_seconds(AFTERWARDS)))
    assert report.ending.last_stacks[0].location.function == "export"


@pytest.mark.parametrize(
    "ticks",
    [
        trains_for_ten_seconds(AFTERWARDS, loops=(Loop(89),)),
        trains_for_ten_seconds(AFTERWARDS, lines=t.LINES),
    ],
    ids=["within the loop over epochs", "without source"],
)
def test_a_pause_that_may_end_still_counts(ticks):
    assert t.report_of(ticks).window.seconds == 18


def test_a_hang_after_the_last_step_is_a_hang():
    ticks = trains_for_ten_seconds(AFTERWARDS, 25, waits=[("lock", None)] * 5)
    ticks[11:] = [replace(tick, processes=ticks[10].processes) for tick in ticks[11:]]
    assert t.report_of(ticks).verdict == "blocked"
