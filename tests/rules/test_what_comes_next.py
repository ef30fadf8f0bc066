"""The next pause, a pause that was seen only once, and how long `snapshot` waits for one."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.insides import LIGHTNING, TRANSFORMERS, under
from tests.support.replayed import Replayed
from trainmon.schema.learning import Learning, LossReading
from trainmon.schema.pace import Loader
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.samples import Frame
from trainmon.schema.setup import Interval, Setup
from trainmon.session.patience import until_it_can_judge
from trainmon.session.watch import Watch

VALIDATING = t.in_loop(14, "/work/run.py:70:evaluate", t.CALL, "/work/net.py:5:forward")
GUARD = Frame("/work/run.py", 13, "fit")


def validating(at, length, every, seconds, does=("validation",)):
    """The first pause comes `at` that time, and the next `every` so many steps."""

    def steps_at(time):
        return every - t.STEP_RATE * at + t.STEP_RATE * (time - min(length, max(0, time - at)))

    def setup(time):
        count = int(steps_at(time))
        turns = (-count - 1) % every
        return Setup(
            intervals=(
                Interval(GUARD, (14, 14), every, count=count, turns=turns, time=time, does=does),
            )
        )

    def stack_at(time):
        return VALIDATING if at <= time < at + length else t.training(time)

    ticks = t.scripted(stack_at, seconds, steps_at=steps_at)
    return [replace(each, setup=setup(each.time)) for each in ticks]


def snapshot(ticks):
    source, watch = Replayed(ticks), Watch()
    for tick in until_it_can_judge(source, watch):
        watch.add(tick)
    return source.time, watch.report()


def test_a_pause_that_is_far_off_is_named_with_the_command_that_would_time_it():
    waited, report = snapshot(validating(at=250, length=60, every=2000, seconds=20))
    (pause,) = report.upcoming
    assert (pause.kind, pause.location.line, pause.period_steps) == ("validation", 13, 2000)
    assert (waited, pause.seconds) == (10, pytest.approx(240, abs=1))
    assert report.verdict == "healthy"
    assert "Not measured: it validates at run.py:13 in 4" in report.summary
    assert "`trainmon snapshot 100 --duration 7m`" in report.summary


def test_a_near_pause_is_awaited_and_priced_after_one_sighting():
    waited, report = snapshot(validating(at=25, length=20, every=300, seconds=100))
    assert 45 < waited < 65
    assert (report.verdict, report.findings[0].cost) == (
        "validation",
        pytest.approx(0.25, abs=0.02),
    )
    assert report.events[0].period_seconds == pytest.approx(80, abs=2)
    assert report.upcoming[0].seconds == pytest.approx(105 - waited, abs=2)


def test_a_pause_that_turns_out_to_be_cheap_leaves_the_job_healthy():
    waited, report = snapshot(validating(at=15, length=5, every=5000, seconds=100))
    assert (report.verdict, waited < 35, "Not measured" in report.summary) == (
        "healthy",
        True,
        False,
    )


def test_the_live_view_keeps_the_price_once_the_pause_has_left_its_window():
    *_, last = t.live_reports(validating(at=5, length=20, every=400, seconds=70))
    assert (last.verdict, last.findings[0].cost) == ("validation", pytest.approx(0.2, abs=0.02))


def test_an_interval_that_is_not_known_to_pause_is_not_announced():
    assert t.report_of(validating(at=50, length=1, every=500, seconds=10, does=())).upcoming == []


def with_loss(not_finite_from, until=99):
    def learning(time):
        if not not_finite_from <= time < until:
            return Learning(LossReading(time, "loss", 0.5), 0.1)
        count = int(time - not_finite_from) + 1
        return Learning(LossReading(time, "loss", None, count, not_finite_from), 0.1)

    return [replace(each, learning=learning(each.time)) for each in t.job(t.COMPUTING)]


def test_a_loss_that_stays_not_finite_has_diverged():
    report = t.report_of(with_loss(not_finite_from=2.0))
    assert (report.verdict, report.loss.finite) == ("diverged", False)
    assert [each.loss for each in report.history[:2]] == [0.5, None]


@pytest.mark.parametrize(("since", "until", "warns"), [(3.0, 6.0, False), (8.0, 99, True)])
def test_a_few_skipped_steps_are_no_divergence(since, until, warns):
    report = t.report_of(with_loss(since, until))
    assert (report.verdict, "not finite" in report.summary) == ("healthy", warns)


BY_EPOCH = {"val_check_batch": 500, "epoch_batches": 500, "validation_batches": 9}


@pytest.mark.parametrize(
    ("trainer", "options", "period", "left"),
    [
        (TRANSFORMERS, {"eval_strategy": "steps", "eval_steps": 400}, 400, 250),
        (TRANSFORMERS, {"eval_strategy": "epoch", "eval_steps": 400}, 500, 450),
        (TRANSFORMERS, {"eval_strategy": "no", "eval_steps": 400}, None, None),
        (LIGHTNING, BY_EPOCH | {"check_val_every_n_epoch": 3}, 1500, 950),
        (LIGHTNING, BY_EPOCH | {"check_val_every_n_epoch": 1, "val_check_batch": 200}, 250, 150),
        (LIGHTNING, BY_EPOCH | {"check_val_every_n_epoch": None, "val_check_batch": 200}, 200, 50),
        (LIGHTNING, {"check_val_every_n_epoch": 1, "val_check_batch": 200}, None, None),
    ],
)
def test_a_frameworks_settings_give_its_next_validation(trainer, options, period, left):
    def progress(time):
        step = int(t.STEP_RATE * time)
        counters = (
            LoopCounter(
                "/work/run.py", "fit", "", step, 10, "iterator", 500, None, Loader(8), 1, True
            ),
            LoopCounter("", "", "trainer", 2, kind="epochs", length=9),
            LoopCounter("", "", "trainer", 500 + step, kind="optimizer", length=4500),
        )
        return Progress((CounterReading(time, counters),))

    ticks = t.job(under(trainer, t.COMPUTING), setup=Setup(options))
    upcoming = t.report_of([replace(e, progress=progress(e.time)) for e in ticks]).upcoming
    expected = [(period, pytest.approx(left / t.STEP_RATE, abs=0.5))] if period else []
    assert [(each.period_steps, each.seconds) for each in upcoming] == expected
