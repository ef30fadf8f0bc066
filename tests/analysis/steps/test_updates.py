import pytest

from trainmon.analysis.steps.counters import Series
from trainmon.analysis.steps.loops import StepLoop
from trainmon.analysis.steps.updates import (
    accumulating_loop,
    accumulation_by_loop,
    accumulation_of,
    updates_of,
)
from trainmon.schema.progress import LoopCounter

TIMES = [turn / 10 for turn in range(100)]


def series(value_at, name="", **fields):
    readings = (LoopCounter("", "", name, int(value_at(time)), **fields) for time in TIMES)
    return Series(TIMES, dict(enumerate(readings)))


def optimizer(value_at, name="state"):
    return series(value_at, name, kind="optimizer")


@pytest.mark.parametrize("batches", [1, 3, 8, 32])
def test_the_accumulation_follows_from_the_two_counts(batches):
    updates = updates_of([optimizer(lambda time: 23 * time / batches)])
    assert accumulation_of(series(lambda time: 23 * time).count(), updates, None) == batches


def test_the_optimizer_that_steps_most_often_counts():
    actor, critic = optimizer(lambda time: 5 * time), optimizer(lambda time: 10 * time)
    assert updates_of([actor, critic]).count.rate == pytest.approx(10, rel=0.02)


def test_a_scheduler_of_epochs_gives_no_accumulation():
    updates = updates_of([optimizer(lambda time: time, "scheduler")])
    assert accumulation_of(series(lambda time: 20 * time).count(), updates, 20) is None


@pytest.mark.parametrize(("batches", "expected"), [(8, 8), (4, None)])
def test_a_single_update_shows_what_its_loop_accumulates(batches, expected):
    loop = series(lambda time: 1.2 * time % 8 + 1, kind="iterator", length=8)
    updates = updates_of([optimizer(lambda time: 1.2 * time / batches)])
    assert accumulation_by_loop(loop, loop.count(), updates) == expected


@pytest.mark.parametrize(("updates_inside", "expected"), [(False, 4), (True, None)])
def test_a_loop_too_fast_to_follow_still_shows_what_it_accumulates(updates_inside, expected):
    inner = [series(lambda _: 1, kind="iterator", length=4)]
    levels = [
        StepLoop([], [], True, updates=True),
        StepLoop(inner, [], True, updates=updates_inside),
    ]
    assert accumulating_loop(levels) == expected


def test_an_optimizer_that_is_built_anew_each_round_counts_no_updates():
    def during(turns):
        whole = optimizer(lambda time: 20 * (time - TIMES[turns[0]]))
        return Series(TIMES, {turn: whole.readings[turn] for turn in turns})

    first, second = during(range(60)), during(range(70, 100))
    assert updates_of([first]) is not None
    assert updates_of([first, second]) is None
