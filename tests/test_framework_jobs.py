"""Replays the jobs of benchmarks/frameworks, and checks the advice that no such job shows."""

import math
from functools import cache

import pytest

from benchmarks.accuracy.packages.storage import report_of
from benchmarks.frameworks.cases import CASES
from benchmarks.frameworks.storage import load
from trainmon.frameworks.catalogue import dialect_for, trainer_of
from trainmon.frameworks.dialect import Rarer
from trainmon.schema.samples import Frame

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
THRICE = Rarer(3, None)


@cache
def replayed(case):
    capture = load(case)
    return capture, report_of(capture.ticks)


@each_case
def test_names_the_fault_and_the_frameworks_setting(case):
    _, report = replayed(case)
    # Some were captured on a host that really was busy.
    first = next(each for each in report.findings if each.kind != "cpu_limited")
    assert first.kind == case.kind
    assert case.setting in (None, *(each.setting for each in first.actions))


def test_ignites_interval_is_changed_in_the_handlers_decorator():
    (case,) = (each for each in CASES if each.name == "ignite")
    action = case.finding(replayed(case)[1]).actions[0]
    assert "@trainer.on(" in case.path.read_text().splitlines()[action.location.line - 1]


@each_case
def test_reads_the_step_rate_and_the_length_of_the_run(case):
    capture, report = replayed(case)
    assert math.isclose(report.steps.per_second, capture.steps_per_second, rel_tol=0.15)
    assert report.run.epochs == case.epochs
    assert case.updates in (None, report.run.updates)
    assert report.run.seconds_left > 0


def dialect(*places, **options):
    """For a job that was seen in these functions, each given as `file:function`."""
    parts = (place.split(":") for place in places)
    stack = tuple(Frame(f"/env/lib/python3.11/site-packages/{f}", 1, name) for f, name in parts)
    return dialect_for(trainer_of([stack]), [stack])(options, [stack], False)


def test_fit_hides_the_trainers_arguments():
    trainer = "transformers/trainer.py:train", "sentence_transformers/base/trainer.py:compute_loss"
    under_fit = dialect("sentence_transformers/fit_mixin.py:fit", *trainer)
    assert under_fit.loader({"num_workers": 2}) is None
    assert under_fit.mixed_precision("bfloat16", False) is None
    change = dialect(*trainer).loader({"num_workers": 2})
    assert change.settings == {"dataloader_num_workers": 2}
    assert "SentenceTransformerTrainingArguments" in change.call


def test_sentence_trainers_get_no_setting_that_they_ignore():
    words = dialect(
        "transformers/trainer.py:train",
        "sentence_transformers/base/trainer.py:compute_loss",
        train_sampling_strategy="random",
        dataloader_in_order=True,
    )
    assert words.group_by_length() is None
    assert words.loader({"in_order": False}) is None


def test_fastai_gets_no_second_worker_for_a_stream_and_none_that_persists():
    fit = "fastai/learner.py:fit"
    assert dialect(fit, indexed=False).loader({"num_workers": 2}) is None
    assert dialect(fit, indexed=True).loader({"persistent_workers": True}) is None


def test_skipping_fastais_validation_has_a_price_if_a_callback_monitors_it():
    fit = "fastai/learner.py:fit"
    assert dialect(fit).less_often("validation", THRICE).effect == "none"
    assert dialect(fit, monitor="valid_loss").less_often("validation", THRICE).effect == "training"


def test_a_whole_monai_cache_is_not_advised_again():
    cached = "monai/data/dataset.py:CacheDataset._transform"
    assert dialect(cached).is_cached
    in_part = dialect(cached, "monai/data/dataset.py:Dataset._transform")
    assert not in_part.is_cached
    assert in_part.cache().settings == {"cache_rate": 1.0}


def test_torchrl_keeps_the_size_of_a_batch():
    places = "torchrl/collectors/_single.py:rollout", "torchrl/envs/batched_envs.py:_step"
    assert dialect(*places, environments=2, frames_per_batch=20).more_environments(4) is None
    change = dialect(*places, environments=2, frames_per_batch=64).more_environments(4)
    assert change.settings == {"num_workers": 8}


def test_litgpt_keeps_the_workers_that_order_its_pretraining_data():
    options, more = {"data.num_workers": 1}, {"num_workers": 2}
    assert dialect("litgpt/pretrain.py:fit", **options).loader(more) is None
    change = dialect("litgpt/finetune/lora.py:fit", **options).loader(more)
    assert change.settings == {"--data.num_workers": 2}


def test_validating_less_often_has_a_price_under_monais_early_stopping():
    places = "ignite/engine/engine.py:run", "monai/handlers/validation_handler.py:__call__"
    change = dialect(*places, interval=2, patience=9).less_often("validation", THRICE)
    assert (change.settings, change.effect) == ({"interval": 6}, "training")
    assert "from 9 to 3" in change.price
