"""What the rounds of first tries showed to be misread, held on their captures."""

from functools import cache

import pytest
from msgspec.structs import replace

from benchmarks.accuracy.packages.storage import report_of
from benchmarks.accuracy.public import first_tries, storage
from benchmarks.accuracy.public.run import all_runs
from benchmarks.accuracy.public.score import PublicScore, score
from benchmarks.accuracy.storage import capture_path

RUNS = {run.name: run for run in all_runs()}


@cache
def report_on(name):
    return score(RUNS[name]).report


def first_action(name):
    return report_on(name).findings[0].actions[0]


def test_a_saved_try_keeps_the_truth_that_was_measured():
    gains, saved = storage.load_gains(), storage.load_first_tries()
    assert saved
    for name, tried in saved.items():
        assert RUNS[name].round
        assert tried.health == gains[name].health


def test_a_faulty_run_without_an_action_is_a_miss():
    found = score(RUNS["pygat"])
    finding = replace(found.report.findings[0], actions=[])
    silent = replace(found.report, findings=[finding])
    scored = PublicScore(found.run, found.measured, found.truth, silent)
    assert scored.right
    assert not first_tries.first_try(scored).right


def test_every_line_that_starts_a_pause_is_named():
    assert "main.py:148 and main.py:152" in first_action("tucker").text


def test_an_epoch_of_one_batch_gets_no_workers_and_has_no_slow_start():
    findings = report_on("siren").findings
    assert not any(action.setting == "num_workers" for action in findings[0].actions)
    assert "epoch_start" not in [each.kind for each in findings]


def test_batches_of_one_width_must_be_cut_as_well_as_grouped():
    assert "cut each to its longest row" in first_action("dkt").text


def test_a_solvers_inner_loop_does_not_count_the_steps():
    assert score(RUNS["trpo"]).rate != "wrong"


def test_conversions_that_end_a_pipeline_move_to_the_gpu():
    assert "ToTensor and Normalize on whole batches" in first_action("resnet-cifar").text


def test_epochs_shorter_than_a_few_worker_starts_get_no_workers():
    actions = report_on("fedavg").findings[0].actions
    assert not any(action.setting == "num_workers" for action in actions)


def test_torchs_own_collating_is_avoided_and_not_sped_up():
    assert first_action("torchfm").text.startswith("Index whole batches")


def test_a_model_whose_forward_pass_is_too_brief_to_catch_is_found():
    assert report_on("fasttext").verdict == "slow_optimizer"


def test_a_costly_update_whose_settings_are_unread_is_not_healthy():
    ticks = storage.load(capture_path(storage.CAPTURES, "fasttext")).ticks
    assert report_of([replace(tick, model=None) for tick in ticks]).verdict == "unknown"


@pytest.mark.parametrize("name", ["vqvae", "relation-net"])
def test_a_new_iterator_for_each_batch_gets_no_workers(name):
    finding = report_on(name).findings[0]
    assert not any(action.setting == "num_workers" for action in finding.actions)
    assert any("makes a new iterator" in each for each in finding.evidence)


def test_a_model_that_is_called_for_its_state_does_not_validate():
    assert report_on("ntm").verdict == "healthy"


def test_a_loop_over_the_batch_within_forward_is_found():
    assert first_action("graphrec").text.startswith("Batch the loop at UV_Aggregators.py:31")


def test_a_plot_that_runs_the_model_is_blamed_on_its_call():
    assert str(report_on("bnaf").findings[0].location) == "bnaf.py:392"


def test_a_training_loop_that_also_validates_is_told_apart_by_time():
    found = score(RUNS["grokfast"])
    assert (found.report.verdict, found.line, found.rate) == ("validation", "right", "right")
    assert found.report.steps.accumulation in (1, None)
    assert "skip the pass at main.py:153 that does not train" in first_action("grokfast").text


def test_workers_promise_nothing_for_passes_that_could_not_be_counted():
    first, *others = report_on("federated-mnist").findings[0].actions
    assert first.setting != "num_workers"
    assert [each.speedup for each in others if each.setting == "num_workers"] == [None]


def test_a_schedulers_step_in_sampling_is_no_environment():
    assert "slow_rollout" not in [each.kind for each in report_on("tiny-diffusion").findings]


def test_an_optimizer_that_is_built_again_and_again_is_no_clock():
    assert score(RUNS["federated-mnist"]).rate != "wrong"
