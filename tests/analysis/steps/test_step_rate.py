import functools
import random
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.analysis.stacks.phases import Classifier
from trainmon.analysis.steps.counters import Reading, count_of
from trainmon.analysis.summary import summarise
from trainmon.schema.pace import Epoch, Loader
from trainmon.schema.progress import CounterReading, Loop, LoopCounter, Progress
from trainmon.schema.samples import Sample, Track
from trainmon.schema.tick import SourceLine


def poll_times(seed, seconds=10):
    rng = random.Random(seed)
    return [50 + (index + rng.uniform(-0.3, 0.3)) / 10 for index in range(10 * seconds)]


def pace_with(counters, shares=t.COMPUTING, **fields):
    """`counters` gives those that the job shows at a time."""
    ticks = []
    for tick in t.job(shares, **fields):
        times = (tick.time - tenths / 10 for tenths in range(9, -1, -1))
        readings = tuple(CounterReading(time, tuple(counters(time))) for time in times)
        ticks.append(replace(tick, progress=Progress(readings)))
    (classifier := Classifier()).add_lines(ticks[0].lines)
    return summarise(ticks, classifier).pace


def iterator(value, line=10, **fields):
    return LoopCounter("/work/run.py", "fit", "", int(value), line, "iterator", **fields)


@given(st.floats(0.4, 3000), st.floats(1, 100), st.booleans(), st.integers(0, 999))
def test_a_counter_that_restarts_each_epoch_gives_the_rate(rate, seconds, known, seed):
    length = max(2, round(rate * seconds))
    readings = [
        Reading(time, int(time * rate) % length + 1, length if known else None)
        for time in poll_times(seed)
    ]
    assert count_of(readings).rate == pytest.approx(rate, rel=0.05)


@given(rate=st.floats(20, 3000), length=st.integers(1, 16), seed=st.integers(0, 999))
def test_the_outer_counter_tells_of_passes_that_fell_between_readings(rate, length, seed):
    steps = ((time, int(time * rate)) for time in poll_times(seed))
    readings = [Reading(time, n % length + 1, length, n // length) for time, n in steps]
    assert count_of(readings).rate == pytest.approx(rate, rel=0.05)


@pytest.mark.parametrize("knows_the_epoch", [True, False])
def test_an_epoch_that_opens_with_one_zero_one_is_one_epoch(knows_the_epoch):
    readings = []
    for time in poll_times(3, 20):
        epoch, done = divmod(time * 2.7, 24)
        value = 0 if 0.4 < done < 0.8 else int(done) + 1
        readings.append(Reading(time, value, 24, int(epoch) if knows_the_epoch else None))
    assert any((a.value, b.value) == (1, 0) for a, b in pairwise(readings))
    count = count_of(readings)
    assert (count.rate, count.restarts) == (pytest.approx(2.7, rel=0.03), 2)


@pytest.mark.parametrize("late", [0.5, 0.95, 1.05, 1.4])
@pytest.mark.parametrize("since", [51.0, 51.3, 51.6])
def test_a_reading_that_comes_an_epoch_late_loses_no_steps(since, late):
    times = (time for time in poll_times(1, 10) if not since < time < since + late)
    readings = [Reading(time, int(time * 32) % 30 + 1, 30) for time in times]
    assert count_of(readings).rate == pytest.approx(32, rel=0.05)


@pytest.mark.parametrize("length", [1, 7, 50])
def test_without_it_such_passes_give_no_rate(length):
    readings = [Reading(time, int(time * 900) % length + 1, length) for time in poll_times(0)]
    assert count_of(readings) is None


def test_time_outside_the_loop_counts_against_the_rate():
    readings = [
        Reading(time, int(time % 5 * 20) + 1 if time % 5 < 3 else None, 60)
        for time in poll_times(0)
    ]
    assert count_of(readings).rate == pytest.approx(12, rel=0.05)


@pytest.mark.parametrize("stray", [3, 900_000])
@pytest.mark.parametrize("position", [0, 1, 50, 99])
def test_one_stray_number_is_ignored(position, stray):
    readings = [Reading(time, 5000 + int(40 * time)) for time in poll_times(0)]
    readings[position] = readings[position]._replace(value=stray)
    assert count_of(readings).rate == pytest.approx(40, rel=0.02)


def test_an_epoch_that_was_seen_to_end_gives_the_time_left():
    pace = pace_with(lambda time: [iterator(10 * time, loader=Loader(8), ended_at=400)])
    assert (pace.steps.samples_per_second, pace.loader) == (pytest.approx(80, 0.02), Loader(8))
    near = functools.partial(pytest.approx, rel=0.02)
    assert pace.epoch == Epoch(400, 100, near(40), near(30), "seen")


def test_a_loop_that_is_not_repeated_has_no_epoch():
    assert pace_with(lambda time: [iterator(10 * time, length=10**6)]).epoch is None


def test_a_loader_that_was_never_seen_to_train_is_not_named():
    pace = pace_with(
        lambda time: [iterator(10 * time, loader=Loader(8), length=500)], {t.WAITING: 1}
    )
    assert (pace.loader, pace.epoch) == (None, None)


@pytest.mark.parametrize(
    ("data", "learning", "rate"),
    [
        ((0, 1, 0, 1, 0), {0}, 5),
        ((0, 1, 2, 3, 4), {0, 1, 2, 3}, 10),
        ((0, 1, 0, 1, 0), set(), None),
    ],
    ids=["validation", "built anew", "not shown"],
)
def test_of_two_like_loaders_in_one_loop_only_the_one_that_trains_counts(data, learning, rate):
    def counters(time):
        epoch, step = divmod(max(0, round(10 * time)), 25)
        learns = data[epoch] in learning
        return [iterator(step + 1, length=25, loader=Loader(8), data=data[epoch], learns=learns)]

    steps = pace_with(counters).steps
    counted = steps.per_second if steps and steps.source == "counter" else None
    assert counted == (rate and pytest.approx(rate, rel=0.05))


def test_a_loop_whose_length_alternates_still_counts():
    def counters(time):
        step = round(10 * time) % 30
        first = step < 20
        return [iterator(step % 20 + 1, length=20 if first else 10, data=int(first))]

    steps = pace_with(counters).steps
    assert (steps.per_second, steps.source) == (pytest.approx(10, rel=0.05), "counter")


def test_a_counter_that_stops_gives_the_time_at_which_it_did():
    pace = pace_with(lambda time: [iterator(10 * min(time, 4))])
    assert (pace.still_since, pace.steps.per_second) == pytest.approx((4, 4), abs=0.11)


def test_with_no_counter_nothing_is_said_to_stand_still():
    pace = pace_with(lambda _: [], {t.WAITING: 1})
    assert (pace.steps, pace.still_since) == (None, None)


def test_an_inner_loops_turns_survive_a_stray_number():
    def counters(time):
        value = 10**9 if time == 5 else round(time * 3770) % 1000
        return [iterator(10 * time), iterator(value, line=30, ended_at=999)]

    assert pace_with(counters).turns == {("/work/run.py", 30): pytest.approx(1000, rel=0.2)}


def test_the_counter_is_found_although_backward_is_too_brief_to_sample():
    lines = (SourceLine("/work/run.py", 11, "...", loops=(Loop(10, ("step",), trains=True),)),)
    assert t.report_of(t.job({t.FORWARD: 1.0}, lines=lines)).steps.per_second == t.STEP_RATE


@pytest.mark.parametrize(("rate", "expected"), [(2.3, 2.3), (7.7, 7.7), (300, None)])
def test_cycles_are_counted_only_when_slow_enough_to_see(rate, expected):
    rng, ticks = random.Random(1), t.job(t.COMPUTING, progress=t.NO_COUNTERS, seconds=30)
    for index, tick in enumerate(ticks[1:], 1):
        times = sorted(rng.uniform(tick.time - 1, tick.time) for _ in range(80))
        samples = (
            Sample(start, end, t.BACKWARD if start * rate % 1 > 0.4 else t.FORWARD)
            for start, end in zip(times, [*times[1:], tick.time], strict=True)
        )
        track = Track.of(t.TRAINER, t.TRAINER, "MainThread", samples, reads=80, worth=40)
        ticks[index] = replace(tick, tracks=(track,))
    steps = t.report_of(ticks).steps
    assert (steps and steps.per_second) == (expected and pytest.approx(expected, rel=0.06))


def test_samples_in_a_pause_do_not_make_cycles_countable():
    saving = t.in_loop(14, "torch/serialization.py:1:save")

    def stack_at(time):
        return saving if time % 5 > 1 else t.FORWARD if time * 11 % 1 < 0.4 else t.BACKWARD

    ticks = [replace(each, progress=t.NO_COUNTERS) for each in t.scripted(stack_at, 20, rate=40)]
    assert t.report_of(ticks).steps is None


def test_a_loop_that_is_left_in_every_step_is_not_slower_for_being_missed_at_the_end():
    times = [index / 5 for index in range(51)]
    missed = {*range(2, 45, 4), *range(48, 51), 20, 21}
    readings = [Reading(at, None if i in missed else int(10 * at)) for i, at in enumerate(times)]
    assert count_of(readings).rate == pytest.approx(10, rel=0.02)
