"""What following each framework's settings on the real library showed that they need."""

import pytest

from trainmon.frameworks.dialect import Rarer
from trainmon.frameworks.known import (
    keras,
    lightning,
    mmengine,
    stable_baselines,
    transformers,
    ultralytics,
)


def dialect(library, **options):
    return library.FRAMEWORK.dialect(options, (), on_gpu=False)


def thrice_as_rare(library, pause, **options):
    return dialect(library, **options).less_often(pause, Rarer(3, 6))


BY_STEPS = {"eval_strategy": "steps", "eval_steps": 4, "save_strategy": "steps", "save_steps": 4}
LOGGING = {"logging_strategy": "steps", "logging_steps": 4}
BEST = {"load_best_model_at_end": True}
IN_BATCHES = {"val_check_interval": 4, "val_check_batch": 4, "epoch_batches": 6}
KEEPS_THE_BEST = {"validation_freq": 1, "save_freq": 5, "save_best_only": True}


@pytest.mark.parametrize(
    ("library", "pause", "options", "settings"),
    [
        (transformers, "logging", BY_STEPS | LOGGING, {"logging_steps": 12, "eval_steps": 4}),
        (transformers, "checkpoint", BY_STEPS | BEST, {"save_steps": 12, "eval_steps": 4}),
        (
            lightning,
            "validation",
            IN_BATCHES | {"check_val_every_n_epoch": 1},
            {"val_check_interval": 18, "check_val_every_n_epoch": None},
        ),
        (
            lightning,
            "checkpoint",
            {"every_n_epochs": 1, "check_val_every_n_epoch": 3},
            {"every_n_epochs": 9},
        ),
        (lightning, "checkpoint", IN_BATCHES | {"every_n_epochs": 1, "val_check_batch": 12}, {}),
        (mmengine, "validation", {"val_interval": 1, "val_interval_changes_at": 3}, {}),
        (mmengine, "logging", {"logger_interval": 6, "max_iters": 72, "max_epochs": 12}, {}),
        (keras, "validation", {"validation_freq": 2}, {"validation_freq": 6}),
        (keras, "checkpoint", {"save_freq": "epoch", "epoch_batches": 6}, {"save_freq": 18}),
        (keras, "validation", KEEPS_THE_BEST | {"monitor": "val_loss"}, {}),
        (keras, "checkpoint", KEEPS_THE_BEST | {"monitor": "loss"}, {"save_freq": 15}),
    ],
)
def test_a_pause_gets_all_the_settings_that_it_takes_or_none(library, pause, options, settings):
    change = thrice_as_rare(library, pause, **options)
    assert (change.settings if change else {}) == settings


@pytest.mark.parametrize("library", [keras, mmengine])
@pytest.mark.parametrize("counter", ["patience", "plateau"])
def test_what_counts_validations_is_a_change_to_training(library, counter):
    options = {"validation_freq": 1, "val_interval": 1, counter: 9}
    assert thrice_as_rare(library, "validation", **options).effect == "training"
    assert dialect(library, **options).reacts_to_validation


def test_more_environments_keep_the_size_of_a_rollout():
    change = dialect(stable_baselines, n_envs=2, n_steps=64).more_environments(4)
    assert (change.settings, change.saved) == ({"n_envs": 8, "n_steps": 16}, {"n_steps": 16})
    assert dialect(stable_baselines, n_envs=2, n_steps=5).more_environments(4) is None
    assert dialect(stable_baselines).more_environments(4) is None


def test_only_a_cache_that_feeds_mosaics_changes_training():
    effects = [dialect(ultralytics, task=task).cache().effect for task in ("detect", "classify")]
    assert effects == ["training", "none"]


@pytest.mark.parametrize("library", [keras, lightning, ultralytics])
def test_a_framework_that_would_miss_or_mistake_model_compile_has_its_own_way(library):
    assert "model.compile()" not in (dialect(library).compile().words or "")
