"""Which of several loops counts the steps."""

from trainmon.analysis.steps.counters import Series
from trainmon.analysis.steps.loops import StepLoop
from trainmon.analysis.steps.sources import Cycles, counted_steps
from trainmon.schema.pace import Loader
from trainmon.schema.progress import LoopCounter

TIMES = [index / 10 for index in range(60)]


def rising(per_second, **fields):
    values = (int(per_second * time) for time in TIMES)
    readings = (LoopCounter("train.py", "fit", "n", value, **fields) for value in values)
    return Series(TIMES, dict(enumerate(readings)))


def test_the_loop_over_epochs_is_not_taken_for_the_one_that_a_loader_feeds():
    epochs = StepLoop([rising(0.7, kind="iterator", length=1000)], [], trains=True)
    twice_as_fast = rising(40, kind="loader", loader=Loader(4))
    steps = StepLoop([rising(20)], [twice_as_fast], trains=True)
    counted = counted_steps([epochs, steps], [], None, Cycles(0, 0.0, None))
    assert (counted.level, round(counted.count.rate)) == (1, 20)
