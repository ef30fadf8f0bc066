"""A warm-up passes, and trainmon's own load goes when it does. Neither is a loss."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.schema.tick import Neighbour


def waiting(share_at, age, seconds=20):
    def stack_at(time):
        into_step = round(time * t.STEP_RATE % 1, 3)
        return t.WAITING if into_step < share_at(time) else t.training(time)

    return [
        replace(tick, processes=tuple(replace(each, started=-age) for each in tick.processes))
        for tick in t.scripted(stack_at, seconds, rate=100, workers=1)
    ]


def settling(time):
    return 0.6 if time < 10 else 0.05


def test_a_young_jobs_warm_up_is_left_out():
    report = t.report_of(waiting(settling, age=10))
    assert (report.verdict, report.window.seconds) == ("healthy", 10)
    assert report.phases["data"] == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(
    ("share_at", "age"),
    [(settling, 1000), (lambda time: settling(time * 2.5 % 30), 10), (lambda _: 0.4, 10)],
    ids=["an old job's stall", "one that comes again", "one that stays"],
)
def test_other_stalls_are_reported_whole(share_at, age):
    report = t.report_of(waiting(share_at, age))
    assert (report.verdict, report.window.seconds) == ("slow_workers", 20)


def watched(own, **options):
    ticks = t.job(t.COMPUTING, **options)
    return t.report_of([replace(tick, own_cpu_time=own * tick.time) for tick in ticks])


ON_ONE_CORE = {"cores": [0], "busy": {0: 1.0}}


@pytest.mark.parametrize(
    "situation",
    [
        {"running": 0.8, "queued": 0.2, "cores": [0], "busy": {0: 1.0, 1: 0.3}},
        {"running": 0.7, "throttled": 0.43, "quota": 1.0, "busy": {0: 0.7, 1: 0.3}},
    ],
    ids=["on its core", "in its quota"],
)
def test_what_trainmon_takes_is_no_limit_of_the_jobs(situation):
    assert watched(0.0, **situation).verdict == "cpu_limited"
    assert watched(1 - situation["running"], **situation).verdict == "healthy"


@pytest.mark.parametrize(("name", "verdict"), [("py-spy", "healthy"), ("ffmpeg", "cpu_limited")])
def test_a_second_trainmon_is_no_rival(name, verdict):
    rival = (Neighbour(7, name, 0.4, 1.0),)
    assert watched(0.0, running=0.6, queued=0.4, neighbours=rival, **ON_ONE_CORE).verdict == verdict


def test_a_rival_beside_trainmon_costs_what_it_would_alone():
    rival = (Neighbour(7, "ffmpeg", 0.4, 1.0),)
    (finding,) = watched(0.2, running=0.4, queued=0.6, neighbours=rival, **ON_ONE_CORE).findings
    assert (finding.kind, finding.cost) == ("cpu_limited", pytest.approx(0.5))


def test_workers_that_trainmon_holds_up_are_not_slow():
    shares = {t.WAITING: 0.2, t.FORWARD: 0.3, t.BACKWARD: 0.5}
    ticks = t.job(shares, workers=1, running=0.8, queued=0.2, cores=[0, 1], busy={0: 0.8, 1: 1.0})
    assert "slow_workers" in t.kinds(t.report_of(ticks))
    assert not t.report_of([replace(k, own_cpu_time=0.2 * k.time) for k in ticks]).findings


def test_a_reconnection_adds_no_load_to_the_cores():
    ticks = t.job(t.COMPUTING, running=0.7, queued=0.3, **ON_ONE_CORE)
    ticks = [replace(k, own_cpu_time=0.3 * k.time + 500 * (k.time < 1)) for k in ticks]
    report = t.report_of(ticks)
    assert (report.verdict, report.window.own_cpu) == ("healthy", pytest.approx(0.27))
