"""Time outside the model is a finding, on a line that a person can act on."""

import math

import pytest

from tests.support import ticks as t
from tests.support.ticks import in_loop, job, kinds, report_of, scripted
from trainmon.schema.progress import Loop
from trainmon.schema.tick import SourceLine

LIBRARY = f"{t.PYTHON}/site-packages"


@pytest.mark.parametrize(
    ("flow", "advice"), [("aside", "less often"), ("backward", "computed once")]
)
def test_a_small_cost_counts_whether_or_not_it_makes_the_inputs(flow, advice):
    lines = (*t.LINES, SourceLine("/work/run.py", 8, "", flow=flow))
    ticks = job({in_loop(8): 0.16, t.FORWARD: 0.3, t.BACKWARD: 0.54}, lines=lines)
    (finding,) = report_of(ticks).findings
    assert (finding.kind, advice in finding.advice[0]) == ("costly_code", True)


def test_on_a_busy_gpu_host_code_costs_nothing():
    assert kinds(report_of(job({t.OTHER: 0.7, t.BACKWARD: 0.3}, gpus=(t.gpu(0.97),)))) == []


@pytest.mark.parametrize(("one_line", "verdict"), [(True, "slowing_down"), (False, "healthy")])
def test_a_falling_rate_is_a_finding_only_if_one_line_grew(one_line, verdict):
    def stack_at(time):
        within = time * 7 % 1
        return (
            t.FORWARD if within < (1 - 0.5 / (1 + time / 10) if one_line else 0.4) else t.BACKWARD
        )

    ticks = scripted(stack_at, 20, rate=100, steps_at=lambda time: 400 * math.log1p(time / 10))
    report = report_of(ticks)
    assert report.verdict == verdict
    assert [str(each.location) for each in report.findings] == ["net.py:5"] * one_line


def test_a_rollout_is_named_in_its_environment_and_is_never_vectorised():
    simulating = in_loop(20, "/work/sim.py:9:step")
    lines = (*t.LINES, SourceLine("/work/run.py", 20, "", "act", loops=(Loop(19, does="rollout"),)))
    report = report_of(job({simulating: 0.9, t.BACKWARD: 0.1}, gil={simulating: 0.9}, lines=lines))
    (finding,) = report.findings
    assert (finding.kind, str(finding.location)) == ("slow_rollout", "sim.py:9")
    assert report.phases["rollout"] == 0.9


def test_loading_counts_in_validation_too():
    validate = "/work/run.py:70:validate"
    loading = in_loop(14, validate, t.NEXT, t.FETCH, "/work/data.py:7:__getitem__")

    def stack_at(time):
        if time % 4 < 2:
            return t.training(time)
        return loading if time * 5 % 1 < 0.7 else in_loop(14, validate, t.CALL)

    report = report_of(scripted(stack_at, 16))
    assert kinds(report) == ["validation", "loader_in_main"]
    assert str(report.findings[1].location) == "data.py:7"


def test_reads_through_fsspec_are_storage():
    reading = t.LOADING + t.stack(
        f"{LIBRARY}/fsspec/asyn.py:1:sync", f"{t.PYTHON}/threading.py:1:wait"
    )
    report = report_of(job({reading: 0.7, t.BACKWARD: 0.3}, running=0.3, waits={("lock", None): 9}))
    assert (report.verdict, "from the network" in report.summary) == ("slow_storage", True)


def test_inside_an_installed_trainer_the_line_is_where_the_time_fans_out():
    fit = t.stack("/work/run.py:3:<module>", f"{LIBRARY}/kit/loop.py:5:fit")
    item = (t.NEXT, t.FETCH, f"{LIBRARY}/kit/data.py:2:__getitem__")
    warp = (*item, f"{LIBRARY}/kit/data.py:20:warp")
    shares = {fit + t.stack(*warp, f"{LIBRARY}/numpy/f.py:{n}:interp"): 0.1 for n in range(6)}
    shares[fit + t.stack(*item, f"{LIBRARY}/kit/data.py:30:flip")] = 0.1
    shares[fit + t.stack("torch/_tensor.py:1:backward")] = 0.3
    location = report_of(job(shares)).findings[0].location
    assert (location.function, str(location)) == ("warp", "data.py:20")


@pytest.mark.parametrize("torn", [0.0, 0.01])
def test_a_forward_pass_in_eval_mode_is_validation_wherever_it_stands(torn):
    checking = in_loop(15, t.CALL, "/work/net.py:5:forward")
    lines = (*t.LINES, SourceLine("/work/run.py", 15, "", flow="evaluation"))
    shares = {t.FORWARD: 0.3 - torn, t.BACKWARD: 0.35, checking: 0.35}
    if torn:
        shares[in_loop(11, t.CALL, "torch/optim/optimizer.py:1:zero_grad")] = torn
    report = report_of(job(shares, lines=lines))
    assert (report.verdict, str(report.findings[0].location)) == ("validation", "run.py:15")


def test_validation_is_not_placed_in_a_helper_that_training_shares():
    helper = "/work/run.py:40:run_model", t.CALL, "/work/net.py:5:forward"
    validating = in_loop(14, "/work/run.py:70:validate", *helper)
    report = report_of(job({in_loop(11, *helper): 0.3, t.BACKWARD: 0.35, validating: 0.35}))
    assert (report.verdict, str(report.findings[0].location)) == ("validation", "run.py:70")


def test_a_healthy_report_names_a_loss_at_the_threshold():
    report = report_of(job({t.FORWARD: 0.3, t.BACKWARD: 0.6, t.SAVING: 0.1}))
    assert report.verdict == "healthy"
    assert "Close to a finding: Saving checkpoints takes 10%" in report.summary


def test_sampling_an_action_is_the_policys_time_and_not_the_environments():
    choosing = in_loop(18, "/work/agent.py:4:act", "torch/distributions/categorical.py:1:sample")
    rollout = (Loop(17, does="rollout"),)
    lines = (*t.LINES, SourceLine("/work/run.py", 18, "", loops=rollout))
    (finding,) = report_of(job({choosing: 0.8, t.BACKWARD: 0.2}, lines=lines)).findings
    assert (finding.kind, str(finding.location)) == ("slow_rollout", "agent.py:4")
    assert finding.advice[0].startswith("Step 4 times as many environments")


def test_an_update_in_another_file_is_no_part_of_the_rollout_around_it():
    forward = in_loop(18, "/work/agent.py:7:learn", t.CALL, "/work/net.py:5:forward")
    backward = in_loop(18, "/work/agent.py:8:learn", "torch/_tensor.py:1:backward")
    lines = (*t.LINES, SourceLine("/work/run.py", 18, "", loops=(Loop(17, does="rollout"),)))
    report = report_of(job({forward: 0.6, backward: 0.4}, lines=lines))
    assert (report.verdict, report.phases["forward"]) == ("healthy", 0.6)
