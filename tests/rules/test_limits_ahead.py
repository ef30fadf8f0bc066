"""`time_limit` and `resource_limit`, on synthetic ticks."""

import math
from itertools import groupby

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import job, kinds, live_reports, report_of
from trainmon.analysis import saves
from trainmon.schema.allowance import Allowance, OpenFiles
from trainmon.schema.model import BatchTensor
from trainmon.schema.model_reading import ModelReading
from trainmon.schema.pace import Loader
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.records import Records, Saved, Saving
from trainmon.schema.report import Upcoming
from trainmon.schema.tick import Limits

MB, GB, HOUR = 10**6, 10**9, 3600
START = 1.8e9  # The first tick's wall time.
WORKERS = Loader(8, num_workers=2, persistent_workers=False, prefetch_factor=2)


def lasting(ticks, seconds, loader=None, steps_at=lambda time: t.STEP_RATE * time):
    """The run is one loop, which takes so long at the usual rate."""

    def counted(tick):
        step, length = int(steps_at(tick.time)) + 1, int(t.STEP_RATE * seconds)
        own = LoopCounter("/work/run.py", "fit", "", step, 10, "iterator", length, None, loader)
        return replace(tick, progress=Progress((CounterReading(tick.time, (own,)),)))

    return list(map(counted, ticks))


def allowed(seconds, confirmed=True):
    return Allowance(START + seconds, confirmed, "4711")


def saved(*ages, free=1000 * GB, deletes_older=False):
    checkpoints = tuple(Saved(START + 10 - age, 10 * GB) for age in ages)
    return Records(saving=Saving("/work/out", free, checkpoints, deletes_older))


def limited(needs, has, **fields):
    return report_of(lasting(job(t.COMPUTING, allowance=allowed(has), **fields), needs))


def test_a_run_that_outlasts_its_limit():
    report = limited(3 * HOUR + 10, HOUR + 10)
    assert report.summary == (
        "Slurm ends the job in 1 h 0 min, but the run needs 3 h 0 min more. "
        "It is not known whether a checkpoint comes before the limit."
    )
    assert (report.verdict, report.findings[0].cost) == ("time_limit", 0)
    assert report.run.seconds_allowed == HOUR
    assert report.findings[0].actions[0].settings == {"TimeLimit": "+138"}
    assert not any("sbatch" in each for each in report.findings[0].advice)


@pytest.mark.parametrize(("needs", "notes"), [(0.5, 0), (0.95, 1), (1.08, 1)])
def test_a_finish_within_the_estimates_error_is_a_note_at_most(needs, notes):
    report = limited(needs * HOUR, HOUR)
    assert (report.verdict, len(report.notes)) == ("healthy", notes)


def test_the_limit_is_given_without_the_length_of_the_run():
    report = report_of(job(t.COMPUTING, allowance=allowed(70)))
    assert (report.verdict, report.run.seconds_allowed) == ("healthy", 60)


def test_a_limit_that_the_job_has_outlived_is_unknown():
    report = limited(HOUR, -600)
    assert (report.verdict, report.run.seconds_allowed) == ("healthy", None)


def test_a_limit_from_the_variable_alone_says_so():
    ticks = lasting(job(t.COMPUTING, allowance=allowed(HOUR, confirmed=False)), 3 * HOUR)
    assert "SLURM_JOB_END_TIME" in report_of(ticks).findings[0].evidence[-1]


@pytest.mark.parametrize(
    ("has", "sentence"),
    [
        (HOUR, "A checkpoint comes before the limit, in 8 min, and up to 10 min of work is lost."),
        (490, "The next checkpoint is due in 8 min, which may be too late."),
        (300, "No checkpoint comes before the limit: the next is due in 8 min."),
    ],
)
def test_whether_a_checkpoint_comes_first_by_the_files(has, sentence):
    report = limited(3 * HOUR, has, records=saved(720, 120))
    assert report.summary.endswith(sentence)
    assert "if the script resumes" in report.findings[0].advice[1]


def test_checkpoints_from_before_a_restart_give_no_period():
    report = limited(3 * HOUR, HOUR, records=saved(5000, 120))
    assert "It is not known whether" in report.summary
    assert "The latest checkpoint is 2 min old." in report.findings[0].evidence


def test_the_jobs_own_schedule_goes_before_its_files(monkeypatch):
    scheduled = [Upcoming("checkpoint", None, 2 * HOUR, 50_000)]
    monkeypatch.setattr(saves, "upcoming_of", lambda _: scheduled)
    report = limited(3 * HOUR, HOUR, records=saved(720, 120))
    assert report.summary.endswith("the next is due in 2 h 0 min.")


def test_checkpoints_that_were_watched_count():
    def doing(time):
        return t.SAVING if time % 10 >= 9.5 else t.training(time)

    ticks = lasting(t.scripted(doing, 35, allowance=allowed(HOUR)), 3 * HOUR)
    assert "A checkpoint comes before the limit" in report_of(ticks).summary


@pytest.mark.parametrize("needs", [1.0, 1.2, 1.6])
def test_a_speed_that_wanders_does_not_flicker(needs):
    def steps_at(time):  # 10% faster and slower, every minute.
        return t.STEP_RATE * (time + 0.1 * 60 / math.tau * math.sin(math.tau * time / 60))

    ticks = job(t.COMPUTING, seconds=100, samples=20, allowance=allowed(HOUR))
    reports = live_reports(lasting(ticks, needs * HOUR, steps_at=steps_at))
    found = [key for key, _ in groupby("time_limit" in kinds(each) for each in reports)]
    assert found in {1.0: [[False]], 1.6: [[False, True]]}.get(needs, [[False], [False, True]])


def opening(count_at, pid=t.TRAINER, hard=4096, newest="tensors", **options):
    def files(time):
        return (OpenFiles(pid, int(count_at(time)), 1024, hard, newest),)

    ticks = job(t.COMPUTING, **options)
    return [replace(tick, allowance=Allowance(open_files=files(tick.time))) for tick in ticks]


def test_open_files_that_grow():
    (finding,) = report_of(opening(lambda time: 100 + 10 * time)).findings
    assert finding.summary == (
        "The trainer has 200 files open, of 1,024 allowed. "
        "At 10.0 more a second, it runs out in 82 s."
    )
    assert ".clone()" in finding.advice[0]
    assert finding.actions[1].settings == {"ulimit -Sn": 4096}


@pytest.mark.parametrize(("hard", "advice"), [(4096, "ulimit -Sn 4096"), (1024, "administrator")])
def test_open_files_near_the_limit(hard, advice):
    (finding,) = report_of(opening(lambda _: 990, hard=hard)).findings
    assert (finding.kind, advice in finding.advice[0]) == ("resource_limit", True)


@pytest.mark.parametrize(
    "count_at",
    [
        lambda _: 800,
        lambda time: 100 + 100 * min(time, 5),
        lambda time: 100 + 200 * (time % 3),
        lambda time: 1000 if time == 10 else 100,
    ],
    ids=["many", "all shards opened", "come and go", "a burst"],
)
def test_other_counts_of_open_files_are_no_danger(count_at):
    report = report_of(opening(count_at))
    assert (report.verdict, report.notes) == ("healthy", [])


def test_files_that_would_run_out_only_after_the_run_are_no_finding():
    assert kinds(report_of(lasting(opening(lambda time: 100 + 10 * time), 40))) == []


@pytest.mark.parametrize(("epoch", "found"), [(40, []), (HOUR, ["resource_limit"])])
def test_a_worker_that_ends_with_its_epoch_must_run_out_within_it(epoch, found):
    ticks = opening(lambda time: 100 + 10 * time, t.TRAINER + 1, workers=2)
    assert kinds(report_of(lasting(ticks, epoch, WORKERS))) == found


def sharing(used, side, workers=2):
    inputs = (BatchTensor("input", (48, 3, side, side), "float32", "cpu"),)
    limits = Limits(None, None, 64 << 20, "container", shared_memory_used=used)
    model = ModelReading(name="Net", inputs=inputs)
    ticks = job(t.COMPUTING, workers=workers, limits=limits, model=model)
    return report_of(lasting(ticks, HOUR, WORKERS))


def test_batches_in_flight_that_nearly_fill_dev_shm():
    (finding,) = sharing(5 * 9_437_184, 128).findings
    assert "take up to 57 MB. Batches 19% larger would not fit" in finding.summary
    settings = [each.settings for each in finding.actions]
    assert settings == [{"--shm-size": "1g"}, {"prefetch_factor": 1}]


@pytest.mark.parametrize(("used", "side"), [(26 * MB, 96), (50 * MB, 32), (20 * MB, 512)])
def test_dev_shm_with_room_for_larger_batches(used, side):
    assert sharing(used, side).findings == []


@pytest.mark.parametrize(("workers", "found"), [(2, ["resource_limit"]), (0, [])])
def test_a_full_dev_shm_matters_only_to_workers(workers, found):
    assert kinds(sharing(62 * MB, 32, workers)) == found


def test_dev_shm_that_the_job_fills():
    def filling(tick):
        used = int(50 * MB * (1 + tick.time))
        trainer = replace(tick.trainer, memory=GB + used, private_memory=GB)
        limits = Limits(None, None, 2 * GB, "kubernetes", shared_memory_used=used)
        return replace(tick, limits=limits, processes=(trainer, *tick.workers))

    (finding,) = report_of(map(filling, job(t.COMPUTING, workers=2))).findings
    assert finding.summary.startswith(
        "/dev/shm fills by 50 MB/s. If that goes on, it is full in 29"
    )
    assert "emptyDir" in finding.advice[1]


def saving(needs, *ages, **fields):
    return report_of(lasting(job(t.COMPUTING, records=saved(*ages, **fields)), needs))


def test_checkpoints_that_will_fill_the_disk():
    report = saving(3 * HOUR, 720, 120, free=25 * GB)
    assert (report.verdict, report.summary) == (
        "resource_limit",
        "The disk that the job saves to has 25 GB free, which holds 2 more checkpoints of 10 GB. "
        "The one after will fail, in 28 min.",
    )


def test_no_room_for_the_next_checkpoint_needs_no_period():
    assert saving(HOUR, 120, free=5 * GB).summary.endswith("The next will fail.")


@pytest.mark.parametrize(
    ("needs", "fields", "notes"),
    [
        (900, {"free": 25 * GB}, 0),
        (3 * HOUR, {"free": None}, 0),
        (3 * HOUR, {"free": 25 * GB, "deletes_older": True}, 0),
        (3 * HOUR, {"free": 5 * GB, "deletes_older": True}, 1),
        (3 * HOUR, {"free": 25 * GB, "deletes_older": None}, 1),
    ],
    ids=["ends first", "unknown room", "rotates", "may overwrite", "may rotate"],
)
def test_a_disk_that_may_suffice_is_a_note_at_most(needs, fields, notes):
    report = saving(needs, 720, 120, **fields)
    assert (report.verdict, len(report.notes)) == ("healthy", notes)


def test_the_resource_that_runs_out_first_leads():
    ticks = opening(lambda _: 990, records=saved(720, 120, free=25 * GB))
    (finding,) = report_of(lasting(ticks, 3 * HOUR)).findings
    assert finding.summary.startswith("The disk")
    assert finding.evidence[-1].startswith("Also: The trainer has 990 files open")
