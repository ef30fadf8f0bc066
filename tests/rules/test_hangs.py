"""A hang takes a wait that nothing is working to end."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import live_reports, report_of, scripted
from trainmon.schema.pace import Loader
from trainmon.schema.progress import CounterReading, Loop, LoopCounter, Progress
from trainmon.schema.tick import Io, Obstacle, Runtime, SourceLine, Thread, Wait

IN_LIBRARY = t.stack(f"{t.PYTHON}/site-packages/ipykernel/kernelapp.py:7:start")
AT_START = t.stack("/work/run.py:5:<module>")
LOCK = Obstacle("/data/cache.lock (descriptor 3)", holder=7, holder_cpu_time=1.0)


def asleep(process, time, wakes):
    thread = Thread(process.pid, 0.00005 * wakes * time, 0.0, 0, int(wakes * time))
    return replace(process, user_time=0.0, io=Io(0, 0, 0, 0), threads=(thread,))


def standing(stack, kind, *, seconds=10, obstacle=None, wakes=0, step=40, **options):
    """Every process is asleep, and the workers too wait on `kind`."""
    return [
        replace(
            tick,
            processes=tuple(asleep(each, tick.time, wakes) for each in tick.processes),
            waits=tuple(Wait(each.pid, kind, None, 9, True, obstacle) for each in tick.processes),
        )
        for tick in scripted(lambda _: stack, seconds, steps_at=lambda _: step, **options)
    ]


def test_a_lock_is_named_with_its_holder_line_and_stack():
    report = report_of(standing(t.OTHER, "file_lock", obstacle=LOCK))
    assert report.verdict == "blocked"
    assert report.summary == (
        "No progress for 10 s: the trainer waits for a lock on /data/cache.lock (descriptor 3), "
        "held by PID 7, at run.py:14."
    )
    assert "<module> (run.py:90) > fit (run.py:14)" in report.findings[0].evidence[-1]


def test_five_seconds_are_not_enough():
    assert report_of(standing(t.OTHER, "lock", seconds=5)).findings == []


def test_a_lock_whose_holder_builds_is_no_hang():
    ticks = [
        replace(tick, waits=(replace(w, obstacle=replace(LOCK, holder_cpu_time=tick.time)),))
        for tick in standing(t.OTHER, "file_lock")
        for w in tick.waits
    ]
    assert report_of(ticks).findings == []


def test_a_child_that_works_is_no_hang():
    ticks = [
        replace(
            tick, processes=(*tick.processes, replace(t.process(7, tick.time, 1), role="other"))
        )
        for tick in standing(t.OTHER, "child")
    ]
    assert report_of(ticks).findings == []


@pytest.mark.parametrize(("wakes", "found"), [(0, ["blocked"]), (3, [])])
def test_a_download_that_trickles_is_no_hang(wakes, found):
    assert t.kinds(report_of(standing(t.OTHER, "network", wakes=wakes))) == found


def test_a_sleep_before_the_first_step_ends_by_itself_but_a_lock_library_may_not():
    assert report_of(standing(AT_START, "sleep", step=0)).findings == []
    an_hour = Obstacle("a timer", seconds_left=3600)
    assert "1 h 0 min more" in report_of(standing(AT_START, "sleep", obstacle=an_hour)).summary
    baton = AT_START + t.stack("torch/utils/file_baton.py:4:wait")
    assert report_of(standing(baton, "sleep", wakes=10, step=0)).verdict == "blocked"


def test_an_idle_notebook_kernel_is_no_hang():
    assert report_of(standing(IN_LIBRARY, "other", step=0)).findings == []
    after_training = scripted(t.training, 10) + standing(IN_LIBRARY, "other", seconds=30)[11:]
    assert not any(report.findings for report in live_reports(after_training))


def test_a_collective_may_be_waiting_for_a_rank_that_works():
    collective = t.in_loop(14, "torch/distributed/distributed_c10d.py:1:barrier")
    assert report_of(standing(collective, "lock")).findings == []


def test_one_line_on_a_busy_gpu_is_unknown_until_no_step_could_take_so_long():
    reports = list(live_reports(standing(t.BACKWARD, "lock", seconds=310, gpus=(t.gpu(1.0),))))
    assert {report.verdict for report in reports[:290]} == {"unknown"}
    assert reports[-1].summary.startswith("No progress for 5 min 10 s")


def test_a_wait_that_ended_before_gets_twice_as_long():
    ticks = standing(t.OTHER, "network", seconds=60)
    ticks[15:25] = scripted(t.training, 25)[15:25]
    verdicts = [report.verdict for report in live_reports(ticks)]
    assert (verdicts[10], verdicts[55]) == ("blocked", "blocked")
    assert "blocked" not in verdicts[16:50]


@pytest.mark.parametrize(("wakes", "verdicts"), [(0, ["loader_hang"]), (1, ["slow_storage"])])
def test_a_stuck_worker_is_told_from_very_slow_storage(wakes, verdicts):
    lines = (SourceLine("/work/run.py", 10, "", loops=(Loop(10, ("step",), trains=True),)),)
    report = report_of(standing(t.WAITING, "file", workers=1, wakes=wakes, lines=lines))
    assert (t.kinds(report), report.findings[0].speedup) == (verdicts, None)
    assert str(report.findings[0].location) == "data.py:7"


def test_a_loader_without_workers_hangs():
    assert "it has no worker left" in report_of(standing(t.WAITING, "pipe")).summary


def test_another_framework_gets_hangs_and_hot_lines_but_no_phases():
    jax = Runtime(torch=True, gpu_open=False, gpus_hidden=False, other_framework="JAX")
    loss = t.in_loop(11, "/work/net.py:9:loss_fn")
    report = report_of(t.job({t.LOADING: 0.04, loss: 0.96}, runtime=jax))
    assert (report.verdict, report.phases, report.findings) == ("unknown", None, [])
    assert str(report.hot_lines[0].location) == "net.py:9"
    assert report_of(standing(loss, "lock", runtime=jax)).verdict == "blocked"


def test_another_framework_gets_its_loaders_finding():
    jax = Runtime(torch=True, gpu_open=False, gpus_hidden=False, other_framework="JAX")
    transforming = (*t.LOADING, *t.stack(t.CALL, "/work/data.py:3:forward"))
    ticks = t.job({transforming: 0.8, t.OTHER: 0.2}, runtime=jax)
    for at, tick in enumerate(ticks):
        batches = LoopCounter(
            "/work/run.py", "fit", "", 5 * at, 10, "iterator", 999, loader=Loader(8)
        )
        ticks[at] = replace(tick, progress=Progress((CounterReading(tick.time, (batches,)),)))
    report = report_of(ticks)
    assert (t.kinds(report), report.phases) == (["loader_in_main"], None)
    assert report.steps.per_second == pytest.approx(5)


def test_a_step_on_one_line_is_not_part_of_the_hang():
    counted = scripted(t.training, 25, steps_at=lambda time: 5 * min(time, 13))
    ticks = [
        replace(tick, progress=other.progress)
        for tick, other in zip(standing(t.BACKWARD, "lock", seconds=25), counted, strict=True)
    ]
    assert report_of(ticks).summary.startswith("No progress for 12 s")
