import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import job, kinds, live_reports, report_of
from trainmon.schema.gpu import GpuProcess
from trainmon.schema.pace import Loader
from trainmon.schema.progress import CounterReading, Keeping, Loop, LoopCounter, Progress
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


def keeping(ticks, emptied=False):
    """The loop has a `total += loss` on line 15, which is never sampled."""
    loops = (Loop(10, ("step",), trains=True, keeps=(Keeping(15, True, emptied),)),)
    lines = tuple(replace(each, loops=loops) for each in t.LINES)
    return [replace(tick, lines=lines) for tick in ticks]


def test_growth_that_the_source_explains_is_a_leak_at_once():
    (finding,) = report_of(keeping(using(lambda time: 1.8 * GB + 20 * MB * time))).findings
    assert "the sum at run.py:15 keeps each step's graph" in finding.summary
    assert (finding.location.line, finding.actions[0].location.line) == (15, 15)
    assert ".detach()" in finding.advice[0]


def test_a_kept_graph_is_only_a_note_while_the_limit_is_far_off():
    report = report_of(keeping(using(lambda time: 1.8 * GB + 2 * MB * time)))
    assert (report.findings, len(report.notes)) == ([], 1)
    assert "run.py:15" in report.notes[0]


def test_a_kept_graph_is_not_named_without_growth():
    report = report_of(keeping(using(lambda _: 7.6 * GB)))
    assert ([each.location for each in report.findings], report.notes) == ([None], [])


def test_a_kept_graph_does_not_explain_workers_that_grow():
    ticks = using(lambda time: 2 * GB + 200 * MB * time, own_at=lambda _: GB, workers=2)
    for index, tick in enumerate(ticks):
        workers = (holding(each, 100 * MB * (1 + tick.time)) for each in tick.workers)
        ticks[index] = replace(tick, processes=(tick.trainer, *workers))
    assert [each.location for each in report_of(keeping(ticks)).findings] == [None]


@pytest.mark.parametrize(("length", "lines"), [(20, [None]), (1000, []), (10**5, [15])])
def test_a_sum_that_each_epoch_empties_must_fill_the_memory_within_one(length, lines):
    def counted(tick):
        step = int(t.STEP_RATE * tick.time) % length + 1
        own = LoopCounter("/work/run.py", "fit", "", step, 10, "iterator", length, None, Loader(8))
        return replace(tick, progress=Progress((CounterReading(tick.time, (own,)),)))

    ticks = keeping(map(counted, using(lambda time: 1.8 * GB + 10 * MB * time)), emptied=True)
    assert [e.location and e.location.line for e in report_of(ticks).findings] == lines


@pytest.mark.parametrize("place", [list, on_the_host])
@pytest.mark.parametrize("rate", [0, 0.1 * MB, -5 * MB, 20 * MB])
def test_every_report_gives_memory_and_its_trend(place, rate):
    memory = report_of(place(using(lambda time: 2 * GB + rate * time))).memory
    assert memory.used_bytes == pytest.approx(2 * GB + 10 * rate, rel=0.01)
    assert memory.limit_bytes == pytest.approx(8 * GB, rel=0.01)
    assert memory.bytes_per_second == pytest.approx(rate)


def test_the_trend_is_unknown_at_first():
    assert report_of(using(lambda _: 2 * GB, seconds=4)).memory.bytes_per_second is None
