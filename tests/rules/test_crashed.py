import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.recordings import saved
from tests.support.rounds import rounds
from trainmon.replay import whole
from trainmon.replay.files import load_report
from trainmon.rules.catalogue import RULES
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.schema.allowance import Allowance
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.samples import TORN
from trainmon.schema.tick import Exit, Tick, Traceback

RAISED = Traceback("OutOfMemoryError", t.FORWARD, "gpu_memory")
CAUGHT = Traceback("ValueError", t.FORWARD[1:])
LOST_A_PEER = Traceback("RuntimeError", t.BACKWARD, "peer_gone")
INTERRUPT = Traceback("KeyboardInterrupt", t.FORWARD, "stop_request")


def ended(ticks, status=None, *tracebacks, **more):
    last, seen = ticks[-1], Exit(status, more.pop("oom_kill", None), tracebacks, **more)
    return [*ticks, Tick(last.time + 1, last.wall_time + 1, last.job, ended=True, exit=seen)]


def of_a_run(updates, seconds=10):
    def progress(time):
        step = int(t.STEP_RATE * time)
        counter = LoopCounter("/work/run.py", "fit", "trainer", step, kind="optimizer")
        return Progress((CounterReading(time, (replace(counter, length=updates),)),))

    return [replace(e, progress=progress(e.time)) for e in t.job(t.COMPUTING, seconds=seconds)]


@pytest.mark.parametrize(
    ("status", "traceback", "said"),
    [
        (None, RAISED, "with OutOfMemoryError at net.py:5: the GPU ran out of memory."),
        (1 << 8, CAUGHT, "with ValueError at net.py:5."),
        (3 << 8, replace(RAISED, printed_by=4.0), "with status 3."),
        (11, CAUGHT, "by SIGSEGV."),
        (0, RAISED, None),
        (None, CAUGHT, None),
        (None, replace(RAISED, printed_by=4.0), None),
        (None, replace(RAISED, stack=t.stack("/work/eval.py:1:<module>")), None),
        (None, INTERRUPT, None),
        (15, None, None),
        (143 << 8, None, None),
    ],
)
def test_only_what_ended_the_job_is_a_crash(status, traceback, said):
    ticks = ended(t.job(t.STARVED, workers=1), status, *filter(None, [traceback]))
    report = t.report_of(ticks)
    assert t.kinds(report) == ["crashed"] * bool(said) + ["slow_workers"]
    assert report.summary.startswith(f"The job crashed {said}") == bool(said)


def test_failed_reads_while_it_exits_are_no_sign_that_it_went_on():
    ticks = t.job(t.COMPUTING)
    exiting = t.track_of([t.FORWARD, TORN] * 10, 10.0, seconds=3.0)
    ticks.append(replace(ticks[-1], time=13.0, tracks=(exiting,)))
    assert t.report_of(ended(ticks, None, replace(RAISED, printed_by=10.5))).verdict == "crashed"


def test_a_stop_at_the_time_limit_is_a_crash():
    def verdict(ends_at):
        return t.report_of(ended(t.job(t.COMPUTING, allowance=Allowance(1.8e9 + ends_at)), 15))

    assert "time limit" in verdict(5).ending.cause
    assert (verdict(5).verdict, verdict(3600).verdict) == ("crashed", "healthy")


def test_a_kill_for_lack_of_memory_says_what_grew():
    def grown(tick):
        used = (1 << 30) + int(tick.time) * (50 << 20)
        trainer = replace(tick.trainer, memory=used, private_memory=used)
        limits = replace(tick.limits, memory=2 << 30, memory_used=used)
        return replace(tick, processes=(trainer,), limits=limits)

    ticks = list(map(grown, t.job(t.COMPUTING, seconds=20)))
    report = t.report_of(ended(ticks, 9, oom_kill="cgroup"))
    assert report.summary == "The job crashed by SIGKILL: host memory ran out."
    assert any("its memory grew by 52 MB/s" in each for each in report.findings[0].evidence)


@pytest.mark.parametrize("judged_anew", [600.0, 30.0])
def test_the_end_leads_short_and_long_recordings(tmp_path, monkeypatch, judged_anew):
    monkeypatch.setattr(whole, "JUDGED_ANEW", judged_anew)

    def report(name, ticks):
        return load_report(saved(ticks, tmp_path / name))

    assert t.report_of(of_a_run(5000)).run.seconds_left
    crashed = report("a", ended(of_a_run(5000, 60), None, RAISED))
    assert (crashed.verdict, crashed.ending.exception.location.line) == ("crashed", 5)
    short = report("b", ended(of_a_run(5000, 60)))
    assert short.summary.startswith("The job ended short of its run, at update 300 of 5,000")
    assert (crashed.run.seconds_left, short.run.seconds_left, short.findings) == (None, None, [])
    assert "short" not in report("c", ended(of_a_run(305, 60))).summary


def job_of(*ranks, launcher):
    *lived, last = rounds(ranks)
    return t.report_of([*lived, replace(last, ended=True, exit=launcher)])


def test_the_rank_that_failed_first_is_named():
    lives, failing = t.job(t.COMPUTING), Exit(1 << 8, None)
    report = job_of(ended(lives, None, LOST_A_PEER), ended(lives, None, RAISED), launcher=failing)
    assert report.summary.startswith("Rank 1 failed first, with OutOfMemoryError at net.py:5")
    assert [row.verdict == "crashed" for row in report.ranks] == [False, True]
    assert (report.findings[0].rank, report.ending.exit_status) == (1, 1)
    tied = job_of(ended(lives, None, RAISED), ended(lives, None, RAISED), launcher=failing)
    assert (tied.findings[0].rank, tied.findings[0].ranks) == (None, [0, 1])
    stopped = job_of(ended(lives, None, LOST_A_PEER), ended(lives, 15), launcher=failing)
    assert stopped.findings == []


def test_what_only_the_launcher_or_only_the_ranks_know_is_used():
    lives = t.job(t.COMPUTING)
    said = Traceback("ChildFailedError", t.IMPORTING[:1], rank=1, rank_signal=9)
    ranks = ended(lives, None, LOST_A_PEER), ended(lives)
    report = job_of(*ranks, launcher=Exit(1 << 8, None, (said,)))
    assert report.summary == "Rank 1 failed first, by SIGKILL."
    limited = ended(t.job(t.COMPUTING, allowance=Allowance(1.8e9 + 5)), 15)
    assert "time limit" in job_of(limited, limited, launcher=Exit(15, None)).summary
    after = job_of(ended(lives, 0), ended(lives, 0), launcher=Exit(2 << 8, None))
    assert after.summary == "The job crashed with status 2."


def test_a_failure_shows_in_a_window_without_steps(monkeypatch):
    claim = Claim(kind="diverged", summary="NaN.", cost=1, evidence=[], advice=[], fails_in=0.0)
    monkeypatch.setitem(RULES, "diverged", Rule(title="", judge=lambda _: claim))
    ticks = t.scripted(lambda _: t.FORWARD, 5, steps_at=lambda _: 7)
    assert t.report_of(ticks).verdict == "diverged"
