import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.rounds import rounds
from trainmon.schema.tick import Job, Missing

BLIND = {
    "tracks": (),
    "gil": (),
    "lines": (),
    "progress": t.NO_COUNTERS,
    "missing": (Missing("stacks", "No."),),
}


def idle(seconds=10, **options):
    ticks = t.job(t.COMPUTING, seconds=seconds, **BLIND, **options)
    return [replace(tick, processes=ticks[0].processes) for tick in ticks]


def test_a_sleeping_trainer_is_starved_only_beside_workers_that_never_rest():
    def verdict(running):
        return t.report_of(t.job(t.STARVED, workers=2, running=running, **BLIND)).verdict

    assert (verdict(1.0), verdict(0.5)) == ("slow_workers", "unknown")


def test_an_idle_job_with_workers_hangs():
    (finding,) = t.report_of(idle(workers=2)).findings
    assert (finding.kind, finding.location, finding.confidence) == ("blocked", None, "low")


def test_one_without_workers_may_sleep_for_a_minute():
    verdicts = [report.verdict for report in t.live_reports(idle(70))]
    assert verdicts.index("blocked") == 60


@pytest.mark.parametrize(
    "options",
    [
        {"job": Job(t.TRAINER, "node", "python -m ipykernel_launcher -f kernel.json")},
        {"gpus": (t.gpu(0.9),)},
        {"gpus": (t.gpu(0.9, pid=9, visible=False), t.gpu(0.9, pid=8, visible=False, index=1))},
    ],
    ids=["a notebook", "its GPU works", "a GPU that may be its own works"],
)
def test_idle_cores_are_not_always_a_hang(options):
    assert t.report_of(idle(workers=2, **options)).findings == []


def test_an_idle_rank_hangs_only_if_all_the_others_do():
    waiting, working = idle(workers=1), t.job(t.COMPUTING, **BLIND)
    jobs = rounds([waiting] * 2), rounds([waiting, working]), rounds([waiting] * 2, world=4)
    assert [t.report_of(each).verdict for each in jobs] == ["blocked", "unknown", "unknown"]
