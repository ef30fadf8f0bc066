import pytest

from trainmon.schema.digest import Digest
from trainmon.schema.pace import Steps
from trainmon.schema.report import Event
from trainmon.session.rate_log import RateLog


def digest(steps, phases=None):
    return Digest(0.0, "healthy", "", [], steps, phases, None)


def test_every_unit_is_averaged_over_the_run():
    log = RateLog(15)
    log.add(digest(Steps(10, "counter", 80, None, 2, 5, 300, 4000)), 30)
    log.add(digest(Steps(20, "counter", 160, None, 2, 10, 600, 8000)), 30)
    log.add(digest(Steps(15, "counter")), 30)
    mean = log.mean([])
    assert mean == Steps(15, "counter", 120, mean.margin, 2, 7.5, 450, 6000)


@pytest.mark.parametrize(
    ("kind", "phase"),
    [("validation", "validation"), ("costly_code", "other"), ("slow_rollout", "generation")],
)
def test_a_recurring_pause_is_no_noise(kind, phase):
    log = RateLog(15)
    for turn in range(12):
        paused = 0.8 * (turn % 3 == 0)
        log.add(digest(Steps(10 * (1 - paused), "counter"), {phase: paused}), 30)
    recurring = log.mean([Event(kind, 90, 24, 4, None)])
    assert recurring.per_second == pytest.approx(7.333)
    assert recurring.margin < 0.3
    assert log.mean([]).margin > 2


def test_a_margin_that_says_nothing_is_unknown():
    log = RateLog(15)
    for rate in (1, 40, 2):
        log.add(digest(Steps(rate, "counter")), 30)
    assert log.mean([]).margin is None
