"""How long `snapshot` watches when it is given no duration."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.replayed import Replayed
from trainmon.schema.pace import Loader
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.session.patience import until_it_can_judge
from trainmon.session.watch import Watch

BATCHES = LoopCounter("/work/run.py", "fit", "", 0, 10, "iterator", loader=Loader(8), learns=True)


def watched(counter):
    def progress(time):
        step = (5 + int(t.STEP_RATE * time)) % counter.length
        return Progress((CounterReading(time, (replace(counter, value=step),)),))

    ticks = t.job({t.LOADING: 0.05, t.FORWARD: 0.35, t.BACKWARD: 0.6}, seconds=45, samples=20)
    source, watch = Replayed([replace(e, progress=progress(e.time)) for e in ticks]), Watch()
    for tick in until_it_can_judge(source, watch):
        watch.add(tick)
    assert watch.report().verdict == "healthy"
    return source, watch.report()


@pytest.mark.parametrize(
    ("epoch_seconds", "least", "most"), [(4, 10, 10), (25, 25, 35), (600, 10, 10)]
)
def test_a_healthy_job_is_watched_past_an_epochs_end_that_is_near(epoch_seconds, least, most):
    source, _ = watched(replace(BATCHES, length=t.STEP_RATE * epoch_seconds))
    assert least <= source.time <= most
    assert len(source.refreshed) <= source.time / 6


def test_the_one_loop_of_a_whole_run_is_no_epoch():
    _, report = watched(replace(BATCHES, length=200_000, loader=None))
    assert report.epoch is None
