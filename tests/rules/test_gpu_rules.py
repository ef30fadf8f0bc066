import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import gpu, job, kinds, report_of
from trainmon.records.tick import Runtime

NEVER_OPENED = Runtime(torch=True, gpu_open=False, gpus_hidden=False)
TAKING_TURNS = {t.SYNC: 0.6, t.OTHER: 0.3, t.BACKWARD: 0.1}


@pytest.mark.parametrize(("load", "expected"), [(0.97, []), (0.75, ["sync_point"])])
def test_a_sync_costs_only_the_gpus_idle_time(load, expected):
    report = report_of(job(TAKING_TURNS, gpus=(gpu(load),)))
    assert kinds(report) == expected
    assert all(finding.cost == pytest.approx(1 - load) for finding in report.findings)


def test_without_a_gpu_the_same_line_is_no_sync():
    assert "sync" not in report_of(job(TAKING_TURNS)).phases


def test_a_line_that_holds_the_gil_is_no_sync():
    report = report_of(job(TAKING_TURNS, gil={t.SYNC: 0.6}, gpus=(gpu(0.3),)))
    assert kinds(report) == ["host_bound", "gpu_starved"]


@pytest.mark.parametrize("shares", [{t.OTHER: 0.7, t.BACKWARD: 0.3}, t.STARVED])
def test_host_time_is_free_while_the_gpu_is_busy(shares):
    ticks = job(shares, gil={t.OTHER: 0.7}, workers=1, gpus=(gpu(0.98),))
    assert report_of(ticks).verdict == "healthy"


def test_python_loops_beside_a_silent_gpu_are_not_gpu_unused():
    report = report_of(
        job({t.FORWARD: 0.97, t.BACKWARD: 0.03}, gil={t.FORWARD: 0.95}, gpus=(gpu(0),))
    )
    assert kinds(report) == ["host_bound", "gpu_starved"]


def test_a_free_gpu_on_a_shared_host_is_unused():
    gpus = (gpu(0.9, pid=555), gpu(0, pid=None, index=1))
    report = report_of(job(t.COMPUTING, gpus=gpus, runtime=NEVER_OPENED))
    assert kinds(report) == ["gpu_unused"]
    assert "GPU 1" in report.summary


def test_gpus_hidden_on_purpose_are_not_unused():
    hidden = Runtime(torch=True, gpu_open=False, gpus_hidden=True)
    assert (
        report_of(job(t.COMPUTING, gpus=(gpu(0, pid=None),), runtime=hidden)).verdict == "healthy"
    )


@pytest.mark.parametrize("other", [gpu(0.2, pid=555, visible=False), gpu(0.2, pid=555)])
def test_an_unmatched_pid_supports_no_conclusion(other):
    report = report_of(job(TAKING_TURNS, gpus=(other, gpu(0, pid=None, index=1))))
    assert (report.verdict, report.findings) == ("unknown", [])
    assert [each.used_by_job for each in report.gpus] == [None, None]


def test_a_stray_context_on_an_idle_card_is_not_starvation():
    report = report_of(job(t.COMPUTING, gpus=(gpu(0), gpu(0.97, index=1))))
    assert report.verdict == "healthy"


@pytest.mark.parametrize(
    ("shares", "verdict"), [(t.STARVED, "slow_workers"), (t.COMPUTING, "unknown")]
)
def test_another_jobs_load_neither_hides_a_stall_nor_proves_health(shares, verdict):
    shared = replace(gpu(1.0), processes=gpu(1.0).processes + gpu(1.0, pid=555).processes)
    assert report_of(job(shares, workers=1, gpus=(shared,))).verdict == verdict
