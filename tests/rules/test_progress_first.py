"""Without steps there is no cost and no gain: the job starts, pauses or hangs."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.schema.progress import CounterReading, Loop, LoopCounter, Progress
from trainmon.schema.tick import Io, SourceLine

SPINNING = t.in_loop(10, "/work/data.py:4:forever")
PREPARING = t.stack("/work/run.py:5:<module>", "/work/run.py:30:get_batch")


def counting(ticks, *counters):
    def at(time):
        return Progress((CounterReading(time, tuple(each(time) for each in counters)),))

    quiet = Io(0, 0, 0, 0)
    return [
        replace(k, progress=at(k.time), processes=(replace(k.processes[0], io=quiet),))
        for k in ticks
    ]


def step(value):
    return lambda time: LoopCounter("/work/run.py", "fit", "step", int(value(time)), 10)


def in_a_loop(loop, gil=1.0, inner=None, **options):
    lines = (
        SourceLine("/work/run.py", 10, "", loops=(Loop(10, ("step",), trains=True),)),
        SourceLine("/work/data.py", 4, "", loops=(loop,)),
    )
    ticks = t.job({SPINNING: 1.0}, gil={SPINNING: gil}, lines=lines, **options)
    return t.report_of(counting(ticks, step(lambda _: 40), *filter(None, [inner])))


def turns(time):
    return LoopCounter("/work/data.py", "forever", "n", int(1000 * time), 3)


def test_a_spin_is_a_hang_and_has_no_gain():
    (finding,) = in_a_loop(Loop(3, conditional=True, endless=True), inner=turns).findings
    assert (finding.kind, finding.speedup, str(finding.location)) == ("blocked", None, "data.py:4")


@pytest.mark.parametrize("options", [{"gil": 0.02}, {"inner": turns}], ids=["native", "counts on"])
def test_work_that_advances_is_one_long_step_with_no_rate(options):
    report = in_a_loop(Loop(3, conditional=True), **options)
    assert (report.verdict, report.steps) == ("unknown", None)
    assert "watch for longer" in report.summary


def test_a_retry_loop_names_its_peer_and_no_lock_file():
    lines = (
        SourceLine("/work/run.py", 10, "", loops=(Loop(10, ("step",), trains=True),)),
        SourceLine("/work/data.py", 4, "", loops=(Loop(3, endless=True, does="requests"),)),
    )
    ticks = t.job({SPINNING: 1.0}, lines=lines, running=0.001, waits={("sleep", None): 9})
    ticks = counting(ticks, step(lambda _: 40))
    ticks[-1] = replace(ticks[-1], progress=replace(ticks[-1].progress, peer="tracker:8080"))
    (finding,) = t.report_of(ticks).findings
    assert (finding.kind, "tracker:8080" in finding.summary) == ("blocked", True)
    assert "lock" not in " ".join(finding.advice)


def test_a_loop_that_only_prepares_is_starting_and_says_how_far_it_is():
    def shard(time):
        return LoopCounter(
            "/work/run.py", "<module>", "", int(100 + 10 * time), 4, "iterator", 3200
        )

    lines = (SourceLine("/work/run.py", 5, "", loops=(Loop(4),)),)
    report = t.report_of(counting(t.job({PREPARING: 1.0}, lines=lines), shard))
    assert (report.verdict, report.steps) == ("starting", None)
    assert "is at 200 of 3200, with about 5 min left" in report.summary


def test_skipping_batches_on_resume_is_starting():
    lines = (SourceLine("/work/run.py", 10, "", loops=(Loop(10, ("step",), trains=True),)),)
    ticks = t.job({t.LOADING: 1.0}, lines=lines)
    report = t.report_of(counting(ticks, step(lambda time: 500 + 200 * time)))
    assert (report.verdict, report.steps) == ("starting", None)
    assert "without running the model" in report.summary


def test_a_loop_that_trains_while_it_is_imported_is_judged():
    importing = t.stack(
        "/work/main.py:1:<module>", "<frozen importlib._bootstrap>:1:_find_and_load"
    )
    report = t.report_of(t.job({importing + t.LOADING: 0.6, importing + t.BACKWARD: 0.4}))
    assert (report.verdict, report.steps.per_second) == ("loader_in_main", t.STEP_RATE)


CONVERGING = Loop(3, conditional=True)
TURNS = [t.in_loop(14, f"/work/solve.py:{line}:solve") for line in (4, 5)]
IN_FORWARD = [t.FORWARD + each[-1:] for each in TURNS]


def solving(pauses, seconds, *, turns=TURNS, loop=CONVERGING, step_seconds=0.2, **options):
    """Steps, and between the times of each pause a loop of native operations."""

    def stack_at(time):
        paused = any(start <= time < end for start, end in pauses)
        return turns[int(4 * time) % len(turns)] if paused else t.training(time)

    def steps_at(time):
        paused = sum(max(0, min(time, end) - start) for start, end in pauses)
        return 40 + (time - paused) / step_seconds

    lines = [replace(each, loops=(Loop(10, ("step",), trains=True),)) for each in t.LINES]
    lines += [SourceLine("/work/solve.py", line, "", loops=(loop,)) for line in (4, 5)]
    ticks = t.scripted(stack_at, seconds, lines=tuple(lines), **options)
    return counting(ticks, step(steps_at))


@pytest.mark.parametrize("turns", [TURNS, IN_FORWARD], ids=["in the loop", "in the model"])
@pytest.mark.parametrize("gpus", [{}, {"gpus": (t.gpu(1.0),)}], ids=["cpu", "gpu"])
def test_an_endless_loop_of_tensor_operations_after_short_steps_is_a_hang(turns, gpus):
    reports = list(t.live_reports(solving([(10, 99)], 60, turns=turns, **gpus)))
    assert {report.verdict for report in reports[19:]} == {"blocked"}
    assert reports[-1].summary.startswith("No progress for 50 s: the trainer spins in the loop at")


def test_the_jobs_age_shows_that_unwatched_steps_were_short():
    young = [
        replace(tick, processes=(replace(tick.processes[0], started=-10.0),))
        for tick in solving([(0, 99)], 10)
    ]
    assert t.report_of(young).verdict == "blocked"
    assert t.report_of(solving([(0, 99)], 10)).verdict == "unknown"


@pytest.mark.parametrize(
    "options",
    [
        {"step_seconds": 3},
        {"turns": TURNS[:1]},
        {"loop": Loop(3)},
        {"loop": Loop(3, conditional=True, does="rollout")},
    ],
    ids=["long steps", "one long call", "a loop with an end", "a rollout"],
)
def test_tensor_operations_that_may_end_are_no_hang(options):
    assert "blocked" not in t.kinds(t.report_of(solving([(10, 99)], 28, **options)))


def test_a_loop_that_ended_before_gets_twice_as_long():
    ticks = solving([(10, 55), (65, 200)], 160)
    verdicts = [report.verdict for report in t.live_reports(ticks)]
    assert "blocked" not in verdicts[57:150]
    assert verdicts[-1] == "blocked"


@pytest.mark.parametrize(("loop", "hangs"), [(Loop(3), False), (CONVERGING, True)])
def test_a_pass_that_sleeps_but_advances_is_no_hang_and_a_poll_that_counts_is(loop, hangs):
    ticks = solving(
        [(0, 99)], 20, turns=TURNS[:1], loop=loop, running=0.001, waits={("sleep", None): 9}
    )

    def items(time):
        return LoopCounter("/work/solve.py", "solve", "n", int(time / 4), 3)

    report = t.report_of(counting(ticks, step(lambda _: 40), items))
    assert (report.verdict == "blocked") == hangs
