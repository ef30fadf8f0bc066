"""When there is no finding: healthy, starting or unknown."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.ticks import job, report_of
from trainmon.schema.progress import Loop
from trainmon.schema.tick import SourceLine


def test_native_compute_is_healthy():
    report = report_of(job(t.COMPUTING, gil={t.FORWARD: 0.03}))
    assert (report.verdict, report.steps.per_second) == ("healthy", 5)
    assert report.phases == {"forward": 0.35, "backward": 0.65}


@pytest.mark.parametrize(
    ("shares", "samples", "verdict"),
    [(t.STARVED, 5, "unknown"), (t.STARVED, 12, "slow_workers"), (t.COMPUTING, 12, "unknown")],
)
def test_health_takes_more_samples_than_a_gross_stall(shares, samples, verdict):
    assert report_of(job(shares, workers=1, samples=samples, seconds=3)).verdict == verdict


@pytest.mark.parametrize(("samples", "verdict"), [(20, "unknown"), (200, "slow_workers")])
def test_a_small_loss_needs_enough_samples(samples, verdict):
    shares = {t.WAITING: 0.15, t.FORWARD: 0.35, t.BACKWARD: 0.5}
    assert report_of(job(shares, workers=1, samples=samples, seconds=7)).verdict == verdict


def test_busy_workers_that_nobody_waits_for_are_healthy():
    shares = {t.WAITING: 0.04, t.FORWARD: 0.3, t.BACKWARD: 0.66}
    assert report_of(job(shares, workers=4)).verdict == "healthy"


def test_importing_is_starting():
    report = report_of(job({t.IMPORTING: 1.0}))
    assert (report.verdict, report.findings) == ("starting", [])


def test_a_start_up_inside_the_window_is_left_out():
    ticks = job({t.IMPORTING: 1.0}, seconds=4) + job(t.COMPUTING, seconds=12)[5:]
    report = report_of(ticks)
    assert (report.verdict, report.window.seconds) == ("healthy", 7)
    assert "other" not in report.phases


def test_model_code_that_runs_during_an_import_is_no_step():
    decorating = t.IMPORTING + t.stack("torch/nn/functional.py:1:f", "torch/optim/sgd.py:1:wrapper")
    assert report_of(job({t.IMPORTING: 0.8, decorating: 0.2})).verdict == "starting"


@pytest.mark.parametrize(
    ("gil", "verdict"), [(0.1, "healthy"), (0.2, "healthy"), (0.5, "host_bound")]
)
def test_a_loop_over_small_layers_must_mostly_interpret_to_be_blamed(gil, verdict):
    in_layer = t.FORWARD + t.stack(t.CALL)
    lines = (*t.LINES, SourceLine("/work/net.py", 5, "x = x + layer(x)", loops=(Loop(4),)))
    ticks = job(
        {t.FORWARD: 0.3, in_layer: 0.3, t.BACKWARD: 0.4},
        gil={t.FORWARD: gil / 2, in_layer: gil / 2},
        lines=lines,
    )
    assert report_of(ticks).verdict == verdict


def test_a_step_spent_mostly_outside_the_model_is_costly_code():
    (finding,) = report_of(job({t.OTHER: 0.7, t.BACKWARD: 0.3})).findings
    assert (finding.kind, finding.cost, finding.location.line) == ("costly_code", 0.7, 14)
    assert "computes natively" in finding.summary


@pytest.mark.parametrize(("wait", "words"), [("sleep", "sleeps"), ("child", "a child process")])
def test_costly_code_says_what_the_trainer_waits_for(wait, words):
    report = report_of(job({t.OTHER: 0.6, t.BACKWARD: 0.4}, running=0.4, waits={(wait, None): 9}))
    assert report.verdict == "costly_code"
    assert words in report.summary


def test_a_trainer_crowded_out_by_unseen_work_is_not_called_healthy():
    ticks = job(t.COMPUTING, running=0.4, queued=0.6, busy=dict.fromkeys(range(8), 1.0))
    assert "waits for a core 60% of the time" in report_of(ticks).summary


def test_a_full_gpu_without_progress_is_not_called_healthy():
    ticks = job({t.BACKWARD: 1.0}, gpus=(t.gpu(1.0),), progress=t.NO_COUNTERS)
    assert report_of(ticks).summary.startswith("No step finished in 10 s")


def test_the_window_slides_and_the_last_state_outlives_the_job():
    ticks = job(t.COMPUTING, workers=1, seconds=20) + job(t.STARVED, workers=1, seconds=40)[21:]
    ticks.append(replace(ticks[-1], time=41.0, ended=True, processes=(), tracks=(), host=None))
    report = report_of(ticks, window=10)
    assert (report.verdict, report.window.job_ended) == ("slow_workers", True)
    assert report.phases["data"] == 0.8
    assert len(report.processes) == 2


@pytest.mark.parametrize(("running", "verdict"), [(0.1, "unknown"), (0.9, "healthy")])
def test_a_trainer_that_sleeps_in_its_model_is_not_bound_by_compute(running, verdict):
    report = report_of(job({t.FORWARD: 0.9, t.BACKWARD: 0.1}, running=running))
    assert report.verdict == verdict
    assert ("sleeps within the model 90%" in report.summary) == (verdict == "unknown")
