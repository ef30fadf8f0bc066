import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.analysis.counting import Reading, count_of, count_of_local
from trainmon.records.progress import Loop, Progress, WorkerReading
from trainmon.records.tick import Chunk, SourceLine, ThreadStacks


@given(rate=st.floats(2, 200), epoch_seconds=st.floats(5, 100), seed=st.integers(0, 999))
def test_a_counter_that_restarts_each_epoch_gives_the_rate(rate, epoch_seconds, seed):
    rng, length = random.Random(seed), round(rate * epoch_seconds)
    times = [50 + second + rng.uniform(-0.3, 0.3) for second in range(30)]
    readings = [Reading(time, int(time * rate) % length) for time in times]
    assert count_of_local(readings).rate == pytest.approx(rate, rel=0.06)


def test_a_pause_between_epochs_counts_against_the_rate():
    values = [0, 10, 20, 30, 39, 39, 39, 0, 10, 20]
    assert count_of([Reading(*each) for each in enumerate(values)]).rate == pytest.approx(
        60 / 9, rel=0.2
    )


def test_epochs_shorter_than_the_readings_give_no_rate():
    assert count_of([Reading(time, time + 1, epoch=time * 3) for time in range(8)]) is None


@pytest.mark.parametrize("position", range(8))
def test_one_stray_number_is_ignored(position):
    readings = [Reading(time, 5000 + 40 * time, epoch=(0,)) for time in range(8)]
    readings[position] = readings[position]._replace(value=90_000)
    assert count_of_local(readings).rate == 40


def test_mostly_stray_numbers_give_no_rate():
    """As read from a job whose true rate was 2,300 steps a second."""
    seen = [(5.86, 66169), (7.01, 86264), (9.26, 15965), (9.61, 16794), (9.88, 139137)]
    assert count_of_local([Reading(time, value, (0,)) for time, value in seen]) is None


def test_the_counter_is_found_although_backward_is_too_brief_to_sample():
    lines = (SourceLine("/work/run.py", 11, "...", loops=(Loop(10, ("step",), trains=True),)),)
    assert t.report_of(t.job({t.FORWARD: 1.0}, lines=lines)).steps.per_second == t.STEP_RATE


def test_a_workers_index_stands_in_for_a_loop_counter():
    ticks = [
        replace(tick, progress=Progress(workers=(WorkerReading(tick.time, 101, 20 * i),)))
        for i, tick in enumerate(t.job(t.STARVED, workers=1))
    ]
    steps = t.report_of(ticks).steps
    assert (steps.per_second, steps.source) == (20, "worker")


@pytest.mark.parametrize(("rate", "expected"), [(2.3, 2.3), (7.7, 7.7), (300, None)])
def test_cycles_are_counted_only_when_slow_enough_to_see(rate, expected):
    rng, ticks = random.Random(1), t.job(t.COMPUTING, progress=t.NO_COUNTERS, seconds=30)
    for index, tick in enumerate(ticks[1:], 1):
        times = sorted(rng.uniform(tick.time - 1, tick.time) for _ in range(80))
        order = tuple(int(time * rate % 1 > 0.4) for time in times)
        thread = ThreadStacks(t.TRAINER, "MainThread", (t.FORWARD, t.BACKWARD), order)
        chunk = Chunk(t.TRAINER, tick.time - 1, tick.time, False, 80, 0, (thread,))
        ticks[index] = replace(tick, chunks=(chunk,))
    steps = t.report_of(ticks).steps
    assert (steps and steps.per_second) == (expected and pytest.approx(expected, rel=0.06))
