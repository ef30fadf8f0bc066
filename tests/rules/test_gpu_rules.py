import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import gpu, job, kinds, report_of
from trainmon.probes.gpu.meanings import telling_call
from trainmon.schema.tick import NativeDump, NativeStack, Runtime

NEVER_OPENED = Runtime(torch=True, gpu_open=False, gpus_hidden=False)
TAKING_TURNS = {t.SYNC: 0.6, t.OTHER: 0.3, t.BACKWARD: 0.1}


@pytest.mark.parametrize(("load", "expected"), [(0.97, []), (0.75, ["sync_point", "gpu_starved"])])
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
    ticks = job(shares, gil={t.OTHER: 0.7}, workers=1, gpus=(gpu(0.98, memory_unlisted=0),))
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


@pytest.mark.parametrize(
    ("card", "judgement"),
    [(gpu(0.6), "costs"), (gpu(0.98), "waits"), (gpu(None), "unknown")],
)
def test_the_table_judges_a_sync_by_the_gpu(card, judgement):
    (row,) = report_of(job(TAKING_TURNS, gpus=(card,))).syncs
    assert (row.location.line, row.operation, row.share) == (13, ".item()", 0.6)
    assert (row.judgement, row.confirmed) == (judgement, False)


@given(load=st.floats(0.2, 0.85), waiting=st.floats(0.2, 0.85))
@settings(max_examples=15)
def test_a_syncs_gain_never_exceeds_the_idle_time(load, waiting):
    shares = {t.SYNC: waiting, t.OTHER: 0.9 - waiting, t.BACKWARD: 0.1}
    findings = report_of(job(shares, gpus=(gpu(load),))).findings
    (finding,) = (each for each in findings if each.kind == "sync_point")
    assert 1 <= finding.speedup.low <= finding.speedup.high <= 1 / load


@pytest.mark.parametrize(
    ("call", "confirmed"), [("cudaStreamSynchronize", True), ("cudaLaunchKernel", False)]
)
def test_a_native_dump_confirms_a_sync_and_outlasts_the_window(call, confirmed):
    ticks = job(TAKING_TURNS, gpus=(gpu(0.6),))
    calls = ("THPVariable_item", call, "0x7f00")
    caught = NativeStack(t.TRAINER, t.SYNC, calls, *telling_call(calls))
    ticks[1] = replace(ticks[1], native=NativeDump(1.0, 0.4, (caught,), None))
    *_, report = t.live_reports(ticks, window=4)
    assert (report.native.call, report.syncs[0].confirmed) == (call, confirmed)


def test_idle_time_goes_first_to_code_that_queues_nothing():
    shares = {t.WAITING: 0.4, t.FORWARD: 0.3, t.BACKWARD: 0.1, t.SYNC: 0.2}
    idle = report_of(job(shares, workers=1, gpus=(gpu(0.4),))).gpu_idle
    assert idle.during == {"data": 0.4, "forward": 0.15, "backward": 0.05}
    assert str(idle) == "GPU idle 60%, by estimate: 40 waiting for data, 15 forward, 5 backward"


def test_a_long_pause_takes_its_idle_time_from_waits_that_kernels_cover():
    def saving(time):
        return 4 <= time < 6

    def doing(time):
        return t.SAVING if saving(time) else t.WAITING if time * 5 % 1 < 0.5 else t.BACKWARD

    def card(end):
        times = tuple(end - 0.2 * back for back in range(4, -1, -1))
        loads = tuple(float(not saving(time - 0.1)) for time in times)
        return replace(gpu(0), loads=loads, load_times=times)

    ticks = [replace(tick, gpus=(card(tick.time),)) for tick in t.scripted(doing, 10, workers=1)]
    assert report_of(ticks).gpu_idle.during == {"checkpoint": pytest.approx(0.2, abs=0.01)}
