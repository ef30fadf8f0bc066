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
