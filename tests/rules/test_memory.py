import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import job, kinds, live_reports, report_of
from trainmon.schema.gpu import GpuProcess
from trainmon.schema.pace import Loader
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.tick import Limits

MB, GB = 10**6, 10**9


def using(used_at, seconds=10, shares=t.COMPUTING, own_at=None, **options):
    """The trainer holds all that is used of the limit, unless `own_at` says otherwise."""
    return [
        replace(
            tick,
            limits=Limits(None, 8 * GB, None, "slurm", int(used_at(tick.time))),
            processes=(holding(tick.trainer, (own_at or used_at)(tick.time)), *tick.workers),
        )
        for tick in job(shares, seconds=seconds, **options)
    ]


def holding(process, size, **fields):
    return replace(process, memory=int(size), private_memory=int(size), **fields)


def on_the_host(ticks):
    """The same use, of a host of that size."""
    for tick in ticks:
        host = replace(tick.host, memory_total=8 * GB)
        free = 8 * GB - tick.limits.memory_used
        yield replace(tick, host=replace(host, memory_available=free), limits=None)


def test_a_leak_gives_the_time_left():
    report = report_of(using(lambda time: 1.8 * GB + 20 * MB * time, 15))
    assert "grows by 20 MB/s" in report.summary
    assert "is used up in 5 min" in report.summary
    assert "--mem" in report.findings[0].advice[-1]
    assert report.notes == []


def test_growth_that_was_watched_briefly_may_be_a_cache():
    report = report_of(using(lambda time: 1.8 * GB + 20 * MB * time, 10))
    assert (report.verdict, report.findings) == ("healthy", [])
    assert "may be a cache" in report.notes[0]


def test_growth_that_has_taken_most_of_the_room_is_a_finding_at_once():
    assert kinds(report_of(using(lambda time: 5 * GB + 5 * MB * time))) == ["memory_pressure"]


@pytest.mark.parametrize(("length", "found"), [(20, ["memory_pressure"]), (2000, [])])
def test_growth_that_outlasts_an_epoch_is_no_cache(length, found):
    def counted(tick):
        step = int(t.STEP_RATE * tick.time) % length + 1
        own = LoopCounter("/work/run.py", "fit", "", step, 10, "iterator", length, None, Loader(8))
        return replace(tick, progress=Progress((CounterReading(tick.time, (own,)),)))

    report = report_of(map(counted, using(lambda time: 1.8 * GB + 10 * MB * time)))
    assert (report.epoch.steps, kinds(report)) == (length, found)


def test_a_slow_rise_is_warm_up_in_a_new_process_and_follows_a_measured_loss_in_an_old_one():
    ticks = using(lambda time: 4.1 * GB + 5 * MB * time, shares=t.STARVED, workers=1)
    assert kinds(report_of(ticks)) == ["slow_workers", "memory_pressure"]
    new = [
        replace(k, processes=tuple(replace(p, started=-5.0) for p in k.processes)) for k in ticks
    ]
    assert kinds(report_of(new)) == ["slow_workers"]


@pytest.mark.parametrize(
    "used_at",
    [
        lambda time: 4 * GB + 200 * MB * min(time, 6),
        lambda time: 6 * GB - 2 * GB / (1 + time),
        lambda time: 4 * GB + 500 * MB * (time % 3),
        lambda time: 4 * GB + GB * (time > 5),
        lambda time: 4 * GB + MB * time,
        lambda time: 4 * GB + 5 * MB * time + 8 * MB * (time % 2),
    ],
    ids=[
        "filled",
        "warming up",
        "batches",
        "one jump",
        "too slow to project",
        "a heap that settles",
    ],
)
def test_other_rises_are_no_leak(used_at):
    assert report_of(using(used_at)).verdict == "healthy"


def test_a_slow_leak_shows_in_the_long_window():
    *_, report = live_reports(using(lambda time: 7 * GB + 0.1 * MB * time, 150, samples=20))
    assert "is used up in 2 h 44 min" in report.summary


def test_a_full_limit_is_reported_beside_a_loss():
    report = report_of(using(lambda _: 7.6 * GB, shares=t.STARVED, workers=1))
    assert kinds(report) == ["slow_workers", "memory_pressure"]
    assert report.findings[1].summary == "95% of the job's memory limit is in use."


@pytest.mark.parametrize(("workers", "found"), [(2, ["memory_pressure"]), (0, [])])
def test_a_full_dev_shm_matters_only_to_workers(workers, found):
    limits = Limits(None, None, 64 * MB, "container", shared_memory_used=62 * MB)
    assert kinds(report_of(job(t.COMPUTING, workers=workers, limits=limits))) == found


@pytest.mark.parametrize(("used", "found"), [(7 * GB, ["memory_pressure"]), (2 * GB, [])])
def test_faults_count_as_swapping_only_where_memory_is_short(used, found):
    report = report_of(using(lambda _: used, running=0.5, waits={("swap", None): 9}))
    assert kinds(report) == found
    assert all(finding.cost == 0.5 for finding in report.findings)


@pytest.mark.parametrize("place", [list, on_the_host])
def test_memory_that_others_fill_is_not_the_jobs_leak(place):
    ticks = using(lambda time: 4 * GB + 15 * MB * time, 130, own_at=lambda _: 359 * MB, samples=20)
    ticks = list(place(ticks))
    early = report_of(ticks[:30])
    assert (early.findings, early.notes) == ([], [])
    (finding,) = report_of(ticks).findings
    assert "The size of the job's processes does not explain that" in finding.summary
    assert "The job's processes hold at most 359 MB." in finding.evidence
    assert [each[:13] for each in finding.advice] == ["See what else"]


def test_a_limit_that_others_have_filled_is_not_blamed_on_the_job():
    (finding,) = report_of(using(lambda _: 7.6 * GB, own_at=lambda _: 359 * MB)).findings
    assert [each[:13] for each in finding.advice] == ["See what else"]


@pytest.mark.parametrize("place", [list, on_the_host])
@pytest.mark.parametrize(("started", "found"), [(-2.0, []), (-100.0, ["memory_pressure"])])
def test_workers_that_grow_leak_only_once_they_have_started(place, started, found):
    ticks = using(lambda time: 2 * GB + 200 * MB * time, own_at=lambda _: GB, workers=2)
    for index, tick in enumerate(ticks):
        workers = (holding(e, 100 * MB * (1 + tick.time), started=started) for e in tick.workers)
        ticks[index] = replace(tick, processes=(tick.trainer, *workers))
    report = report_of(place(ticks))
    assert (kinds(report), report.notes) == (found, [])


def test_workers_that_join_one_by_one_are_no_growth():
    ticks = using(lambda time: 2 * GB + 200 * MB * time, own_at=lambda _: GB, workers=11)
    joined = [replace(tick, processes=tick.processes[: 2 + int(tick.time)]) for tick in ticks]
    assert "memory_pressure" not in kinds(report_of(on_the_host(joined)))


@pytest.mark.parametrize(("own", "found"), [(1, ["memory_pressure"]), (0, [])])
def test_a_gpu_leak_rests_on_what_the_job_holds(own, found):
    def card(time):
        gained = int(200 * MB * time)
        listed = (GpuProcess(t.TRAINER, 2 * GB + own * gained, True),)
        gpu = t.gpu(0.95, memory_used=2 * GB + gained, memory_total=8 * GB)
        return (replace(gpu, processes=listed),)

    ticks = [replace(tick, gpus=card(tick.time)) for tick in job(t.COMPUTING, gpus=())]
    assert kinds(report_of(ticks)) == found
