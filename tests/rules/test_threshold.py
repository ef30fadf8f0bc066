"""One threshold for every kind, and `healthy` only where every remedy is known to gain little."""

import pytest

from tests.support import ticks as t
from tests.support.ticks import in_loop, job, kinds, report_of
from trainmon.session.watch import Watch

OWN_CODE = in_loop(14, "/work/run.py:60:tidy")
LOSSES = {"loader_in_main": t.LOADING, "costly_code": OWN_CODE, "checkpoint": t.SAVING}


def losing(shares, **options):
    rest = 1 - sum(shares.values())
    return report_of(job({**shares, t.FORWARD: 0.35 * rest, t.BACKWARD: 0.65 * rest}, **options))


@pytest.mark.parametrize("kind", LOSSES)
def test_every_kind_is_a_finding_from_the_same_share(kind):
    assert losing({LOSSES[kind]: 0.07}, seconds=30).verdict == "healthy"
    assert kinds(losing({LOSSES[kind]: 0.12}, seconds=30)) == [kind]


@pytest.mark.parametrize("kind", LOSSES)
def test_a_loss_that_may_be_large_is_not_healthy_however_few_the_samples(kind):
    report = losing({LOSSES[kind]: 0.15}, samples=20, seconds=5)
    assert (report.verdict, kind in report.summary) == ("unknown", True)


@pytest.mark.parametrize(("samples", "watches_on"), [(4, True), (100, False)])
def test_a_finding_whose_size_is_still_a_guess_asks_for_a_longer_watch(samples, watches_on):
    watch = Watch()
    for tick in job({t.LOADING: 0.25, t.FORWARD: 0.25, t.BACKWARD: 0.5}, samples=samples):
        watch.add(tick)
    assert watch.report().verdict == "loader_in_main"
    assert bool(watch.lacks_evidence()) == watches_on


def test_three_losses_are_three_findings():
    report = losing({t.LOADING: 0.15, OWN_CODE: 0.11, t.SAVING: 0.3}, samples=60)
    assert kinds(report) == ["checkpoint", "loader_in_main", "costly_code"]


def test_a_small_loss_beside_a_large_one_is_only_a_row():
    report = losing({t.LOADING: 0.6, t.SAVING: 0.05})
    assert kinds(report) == ["loader_in_main"]
    assert [row.share for row in report.breakdown if row.phase == "checkpoint"] == [0.05]


def test_loading_that_takes_half_of_a_tiny_step():
    def stack_at(time):
        return t.LOADING if time * 7.3 % 1 < 0.5 else t.training(time)

    assert kinds(report_of(t.scripted(stack_at, 10, steps_at=lambda at: 333 * at))) == [
        "loader_in_main"
    ]


def test_a_gpu_that_idles_a_quarter_of_the_time():
    assert kinds(losing({}, gpus=(t.gpu(0.73),))) == ["host_bound", "gpu_starved"]
    assert losing({}, gpus=(t.gpu(0.93),)).verdict == "healthy"
