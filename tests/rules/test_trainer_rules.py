"""Threads, debugging aids and loaders that no captured job shows."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import job, kinds, report_of
from trainmon.schema.progress import CounterReading, Loop, LoopCounter, Progress
from trainmon.schema.samples import GilHolder
from trainmon.schema.tick import Runtime, SourceLine

LIBRARY = f"{t.PYTHON}/site-packages"
THREAD = f"{t.PYTHON}/threading.py:1:_bootstrap"
QUEUE = t.in_loop(10, f"{t.PYTHON}/queue.py:1:get", f"{t.PYTHON}/threading.py:1:wait")
PRODUCING = t.stack(THREAD, "/work/data.py:30:produce")


def with_thread(ticks, stack, gil):
    def joined(tick):
        (own,) = tick.gil
        holders = (*own.holders, GilHolder(7, "side", stack, round(own.reads * gil)))
        side = t.track_of([stack] * own.reads, own.start, thread=7, name="side")
        return replace(tick, tracks=(*tick.tracks, side), gil=(replace(own, holders=holders),))

    return [ticks[0], *map(joined, ticks[1:])]


def test_a_slow_prefetch_thread_is_a_slow_worker_and_not_a_rival_for_the_gil():
    waiting = job({QUEUE: 0.6, t.BACKWARD: 0.4}, running=0.4, waits={("lock", None): 9})
    report = report_of(with_thread(waiting, PRODUCING, gil=0.9))
    assert (kinds(report), str(report.findings[0].location)) == (["slow_workers"], "data.py:30")


def test_a_slow_producer_process_is_a_slow_worker():
    mp = f"{t.PYTHON}/multiprocessing"
    waiting = t.in_loop(10, f"{mp}/queues.py:1:get", f"{mp}/connection.py:1:recv_bytes")
    producing = t.stack(f"{mp}/process.py:1:_bootstrap", "/work/data.py:30:produce")
    ticks = [
        replace(tick, tracks=(*tick.tracks, *t.track(7, tick.time - 1, {producing: 1.0})))
        for tick in job({waiting: 0.6, t.BACKWARD: 0.4}, running=0.4)
    ]
    assert report_of(ticks).summary.endswith("A process spends it in produce, at data.py:30.")


@pytest.mark.parametrize(
    ("stack", "found"),
    [(PRODUCING, ["gil_contention"]), (t.stack("/work/net.py:9:hook"), [])],
    ids=["a thread of the job's", "autograd's thread"],
)
def test_who_may_be_blamed_for_the_gil(stack, found):
    asleep = job(t.COMPUTING, running=0.5, waits={("lock", None): 9})
    assert kinds(report_of(with_thread(asleep, stack, gil=0.9))) == found


def test_data_parallel_is_told_to_use_processes():
    applying = t.in_loop(11, t.CALL, "torch/nn/parallel/parallel_apply.py:1:parallel_apply")
    ticks = job({applying: 0.6, t.BACKWARD: 0.4}, running=0.1, gpus=(t.gpu(0.4),))
    report = report_of(with_thread(ticks, t.stack(THREAD, "/work/net.py:5:forward"), gil=0.55))
    assert report.verdict == "gil_contention"
    assert "DistributedDataParallel" in report.findings[0].advice[0]


@pytest.mark.parametrize(("path", "name"), [("nvidia/dali", "DALI"), ("ray/data", "Ray Data")])
def test_a_wait_on_a_loader_out_of_sight_names_it(path, name):
    waiting = t.in_loop(10, f"{LIBRARY}/{path}/iterator.py:1:__next__")
    report = report_of(job({waiting: 0.5, t.BACKWARD: 0.5}, running=0.5))
    assert report.summary == f"Training waits for data from {name} 50% of the time."


@pytest.mark.parametrize("frame", ["/work/data.py:3:batches", f"{LIBRARY}/webdataset/a.py:1:f"])
def test_an_iterator_without_a_dataloader_loads_in_the_trainer(frame):
    report = report_of(job({t.in_loop(10, frame): 0.5, t.BACKWARD: 0.5}))
    assert kinds(report) == ["loader_in_main"]
    assert report.findings[0].advice[0].startswith("Load through a DataLoader")


def test_a_loop_over_held_out_data_is_validation_without_a_function():
    lines = (*t.LINES, SourceLine("/work/run.py", 21, "...", loops=(Loop(20, held_out=True),)))
    report = report_of(job({t.in_loop(21, t.CALL): 0.4, t.BACKWARD: 0.6}, lines=lines))
    assert (report.verdict, report.phases["validation"]) == ("validation", 0.4)


def test_a_logger_that_hosts_the_sync_of_a_busy_gpu_is_healthy():
    logging = t.in_loop(14, "torch/utils/tensorboard/_convert_np.py:1:_prepare_pytorch")
    assert report_of(job({logging: 0.8, t.BACKWARD: 0.2}, gpus=(t.gpu(0.97),))).verdict == "healthy"


def test_a_logged_exception_is_not_anomaly_mode():
    logged = t.in_loop(14, f"{t.PYTHON}/logging/__init__.py:1:exception", "/traceback.py:1:format")
    assert kinds(report_of(job({logged: 0.3, t.BACKWARD: 0.7}))) == ["logging"]


def test_blocking_launches_lead_the_idleness_that_they_cause():
    blocking = Runtime(torch=True, gpu_open=True, gpus_hidden=False, launch_blocking=True)
    report = report_of(job(t.COMPUTING, gpus=(t.gpu(0.6),), runtime=blocking))
    assert kinds(report) == ["debug_mode", "host_bound", "gpu_starved"]


@pytest.mark.parametrize(("turns", "verdict"), [(3000, "host_bound"), (12, "healthy")])
def test_a_loop_of_tiny_operations_is_known_by_its_turns(turns, verdict):
    """Each operation drops the GIL, so the loop may hold it for little of its time."""
    lines = (*t.LINES, SourceLine("/work/net.py", 5, "total += x[i]", loops=(Loop(4),)))
    inner = LoopCounter("/work/net.py", "forward", "", 1, line=4, kind="iterator", length=turns)
    ticks = [
        replace(tick, progress=Progress((CounterReading(each.time, (*each.counters, inner)),)))
        for tick in job({t.FORWARD: 0.9, t.BACKWARD: 0.1}, gil={t.FORWARD: 0.1}, lines=lines)
        for each in tick.progress.counters
    ]
    assert report_of(ticks).verdict == verdict


@pytest.mark.parametrize(("furthest", "verdict"), [(2000, "host_bound"), (9, "healthy")])
def test_a_loop_breaks_off_only_if_it_is_never_seen_far_in(furthest, verdict):
    lines = (*t.LINES, SourceLine("/work/net.py", 5, "total += x[i]", loops=(Loop(4),)))
    inner = LoopCounter("/work/net.py", "forward", "", 2, line=4, kind="iterator", length=3000)
    ticks = []
    for tick in job({t.FORWARD: 0.9, t.BACKWARD: 0.1}, gil={t.FORWARD: 0.1}, lines=lines):
        read = replace(inner, value=furthest if len(ticks) == 3 else 2, ended_at=furthest)
        readings = (replace(r, counters=(*r.counters, read)) for r in tick.progress.counters)
        ticks.append(replace(tick, progress=Progress(tuple(readings))))
    assert report_of(ticks).verdict == verdict
