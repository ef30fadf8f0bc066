"""A number is checked or unknown: loops with two uses, rounds of a run, and other frameworks."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.analysis.stacks.phases import Classifier
from trainmon.analysis.steps.pace import pace_of
from trainmon.analysis.summary import summarise
from trainmon.schema.pace import Loader
from trainmon.schema.progress import CounterReading, Loop, LoopCounter, Progress
from trainmon.schema.tick import SourceLine

RUN, RATE, BATCHES = "/work/run.py", 20, 60
EPOCHS, STEPS = Loop(8), Loop(10)
LIBRARIES = f"{t.PYTHON}/site-packages"


def pace_with(stack_at, counters, lines=(), seconds=12, other_framework=False):
    own = (SourceLine(RUN, line, "...", loops=(EPOCHS, STEPS)) for line in range(10, 15))
    ticks = []
    for tick in t.scripted(stack_at, seconds, lines=(*own, *lines)):
        times = (tick.time - tenths / 10 for tenths in range(9, -1, -1))
        readings = tuple(CounterReading(time, tuple(counters(time + 0.01))) for time in times)
        ticks.append(replace(tick, progress=Progress(readings)))
    (classifier := Classifier()).add_lines(ticks[0].lines)
    return pace_of(ticks, summarise(ticks, classifier).trainer, seconds, other_framework)


def loop(line, value, length, **fields):
    return LoopCounter(RUN, "fit", "", int(value), line, "iterator", length, **fields)


def batches(time, **fields):
    return loop(10, time * RATE % BATCHES + 1, BATCHES, loader=Loader(8), **fields)


def optimizer(updates):
    return LoopCounter("", "", "state", 1000 + int(updates), kind="optimizer")


def evaluates(time):
    """A pass of evaluation comes before each epoch, and takes as long."""
    return time % 6 < 3


def in_turns(time):
    return t.FORWARD if evaluates(time) else t.training(time)


def trained(time):
    return RATE * (time // 6 * 3 + max(0, time % 6 - 3))


def test_a_loop_counts_only_for_the_caller_that_trains():
    def counters(time):
        if evaluates(time):
            return [batches(time, caller=0, aside=time > 3)]
        return [batches(time, caller=1, learns=True)]

    pace = pace_with(in_turns, counters)
    assert pace.steps.per_second == pytest.approx(RATE / 2, rel=0.05)
    assert pace.epoch.seconds == pytest.approx(6, rel=0.05)


def test_the_elected_counter_is_kept_through_a_window_of_evaluation():
    def counters(time):
        return [loop(8, 5, 10, learns=True), batches(time, caller=1, aside=True), optimizer(0)]

    steps = pace_with(lambda _: t.FORWARD, counters).steps
    assert steps.per_second == 0


def test_batches_that_bring_no_update_are_no_steps_whoever_calls():
    pace = pace_with(in_turns, lambda time: [batches(time, learns=True), optimizer(trained(time))])
    assert pace.steps.per_second == pytest.approx(RATE / 2, rel=0.05)
    assert pace.steps.accumulation == 1


@pytest.mark.parametrize(
    ("stack_at", "updates"),
    [(lambda _: t.FORWARD, lambda time: time * RATE / 50), (t.training, trained)],
    ids=["a long accumulation whose backward is not seen", "another optimizer's turn"],
)
def test_other_batches_between_updates_are_steps(stack_at, updates):
    pace = pace_with(stack_at, lambda time: [batches(time, learns=True), optimizer(updates(time))])
    assert pace.steps.per_second == pytest.approx(RATE, rel=0.05)


SCRIPT, SERVER = f"{RUN}:90:<module>", f"{LIBRARIES}/server/app.py"
IN_A_LOOP = (SourceLine(RUN, 90, "...", loops=(Loop(89),)),)
SERVING = (SourceLine(SERVER, 5, "...", loops=(Loop(4, endless=True),)),)


@pytest.mark.parametrize(
    ("callers", "lines", "rounds", "is_whole"),
    [
        ([SCRIPT], (), [], True),
        ([SCRIPT], IN_A_LOOP, [loop(89, 2, 5)], False),
        ([SCRIPT], IN_A_LOOP, [loop(89, 5, 5)], True),
        ([SCRIPT, f"{SERVER}:5:serve"], SERVING, [], False),
        ([SCRIPT, f"{SERVER}:5:serve"], (), [], False),
        ([SCRIPT, f"{SERVER}:5:launch"], (SourceLine(SERVER, 5, "..."),), [], True),
        ([f"{SERVER}:5:run_cells", SCRIPT], SERVING, [], True),
        ([f"{t.PYTHON}/concurrent/futures/thread.py:1:_worker"], (), [], False),
    ],
    ids=["script", "folds", "last fold", "server", "unread", "launcher", "notebook", "pool"],
)
def test_epochs_are_the_whole_run_only_if_nothing_may_repeat_them(callers, lines, rounds, is_whole):
    def counters(time):
        return [*rounds, loop(8, time // 3 + 1, 10), batches(time, learns=True)]

    run = pace_with(lambda time: t.stack(*callers) + t.training(time)[1:], counters, lines).run
    assert (run.epoch, run.epochs) == (5, 10)
    assert run.seconds_left == (pytest.approx(18, rel=0.05) if is_whole else None)


@pytest.mark.parametrize(("lines", "left"), [((), pytest.approx(38, rel=0.05)), (IN_A_LOOP, None)])
def test_nor_is_a_trainer_that_may_be_started_again(lines, left):
    trainer = t.stack(SCRIPT, f"{LIBRARIES}/transformers/trainer.py:1:train")

    def counters(time):
        planned = replace(optimizer(time * RATE), name="trainer", length=2000)
        return [batches(time, learns=True), planned]

    pace = pace_with(lambda time: trainer + t.training(time)[1:], counters, lines)
    assert pace.run.seconds_left == left


@pytest.mark.parametrize("loading", [0, 0.9, 1])
def test_another_frameworks_steps_are_the_batches_of_its_loader(loading):
    def stack_at(time):
        return t.LOADING if time % 1 < loading else t.OTHER

    def counters(time):
        return [loop(8, time // 3 + 1, 10), batches(time)]

    assert pace_with(stack_at, counters).steps is None
    pace = pace_with(stack_at, counters, other_framework=True)
    assert (pace.steps.per_second, pace.loader) == (pytest.approx(RATE, rel=0.02), Loader(8))
    assert (pace.epoch.steps, pace.run.epochs) == (BATCHES, 10)
