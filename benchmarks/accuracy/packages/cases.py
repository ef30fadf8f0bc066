"""The catalogue. Jobs and labels were written without sight of the rules, and are never tuned."""

from typing import Any

from benchmarks.accuracy.packages.case import Options, PackageCase

NEVER = 1_000_000


class _Job:
    """A script, and the options with which it is healthy."""

    def __init__(self, package: str, script: str, **options: Any) -> None:
        self._package, self._script, self._options = package, script, {"threads": 1, **options}

    def case(self, name: str, options: Options | None = None, **labels: Any) -> PackageCase:
        name = f"packages-{self._package}-{name}"
        return PackageCase(name, self._script, self._options | (options or {}), **labels)


_LOADER: Options = {"persistent_workers": False, "prefetch_factor": None, "pin_memory": False}
_OPTIMIZER: Options = {"fused": None, "foreach": None}

_torchvision = _Job(
    "torchvision",
    "flowers.py",
    photos="small",
    jitter_first=False,
    epoch_steps=150,
    cached=False,
    num_workers=1,
    **_LOADER,
    **_OPTIMIZER,
)
_timm = _Job(
    "timm",
    "birds.py",
    photos="small",
    cached=False,
    num_workers=1,
    persistent_workers=True,
    pin_memory=False,
    recovery_interval=NEVER,
    **_OPTIMIZER,
)
_ultralytics = _Job(
    "ultralytics",
    "yolo.py",
    task="detect",
    photos="small",
    workers=1,
    as_on_a_gpu=True,
    cache=False,
    fraction=1.0,
)
_transformers = _Job(
    "transformers",
    "pretraining.py",
    words=100,
    lazy=False,
    accumulation=1,
    dataloader_num_workers=0,
    dataloader_persistent_workers=False,
    dataloader_prefetch_factor=None,
    dataloader_pin_memory=True,
    eval_strategy="steps",
    eval_steps=NEVER,
    save_strategy="steps",
    save_steps=5000,
    logging_strategy="steps",
    logging_steps=50,
    collect_steps=NEVER,
)
_sft = _Job("trl", "instruction_tuning.py", guard_steps=NEVER)
_grpo = _Job("trl", "reasoning.py", max_completion_length=64, num_iterations=1)
_lightning = _Job(
    "lightning",
    "sensors.py",
    val_check_interval=60,
    check_val_every_n_epoch=None,
    log_every_n_steps=50,
    validation_batches=2,
    histogram_steps=NEVER,
    **_OPTIMIZER,
)
_sb3 = _Job("sb3", "rover.py", substeps=1, processes=False, n_envs=32, n_steps=32, batch_size=1024)
_pyg = _Job(
    "pyg",
    "graphs.py",
    lazy=False,
    walk_length=8,
    repeats=50,
    num_workers=0,
    test_graphs=320,
    test_steps=NEVER,
    **_LOADER,
    **_OPTIMIZER,
)
_keras = _Job(
    "keras",
    "xrays.py",
    augment=False,
    spline_order=3,
    workers=1,
    use_multiprocessing=False,
    widths=[128, 128, 128],
    save_freq=NEVER,
)

_SMALL_PHOTOS: Options = {"photos": "small"}
_SMALLER_OR_CACHED = {"training": _SMALL_PHOTOS, "none": {"cached": True}}
_SLOW_ROVER: Options = {"n_envs": 2, "n_steps": 64, "batch_size": 128}

PACKAGE_CASES = [
    _torchvision.case("healthy"),
    _torchvision.case(
        "large-photos",
        {"photos": "large"},
        kind="slow_workers",
        markers=("datasets.ImageFolder(", "loader = DataLoader("),
        functions=("torchvision/datasets/folder.py:pil_loader",),
        fix=_SMALL_PHOTOS,
        edits=_SMALLER_OR_CACHED,
    ),
    _torchvision.case(
        "jitter-before-crop",
        {"photos": "medium", "jitter_first": True, "num_workers": 0},
        kind="loader_in_main",
        markers=("ColorJitter(", "transforms.Compose(", "loader = DataLoader("),
        functions=(
            "torchvision/transforms/transforms.py:ColorJitter.forward",
            "torchvision/transforms/functional.py:adjust_hue",
            "torchvision/transforms/_functional_pil.py:adjust_hue",
        ),
        fix={"jitter_first": False},
        edits=_SMALLER_OR_CACHED | {"numerics": {"jitter_first": False}},
    ),
    _torchvision.case(
        "short-epochs",
        {"epoch_steps": 2, "num_workers": 4},
        kind="worker_restart",
        markers=("loader = DataLoader(",),
        fix={"persistent_workers": True},
        cycle=2,
    ),
    _timm.case("healthy"),
    _timm.case(
        "workers-take-the-cores",
        {"photos": "large", "num_workers": 4},
        kind="slow_workers",
        markers=("= create_dataset(", "= create_loader("),
        functions=("timm/data/dataset.py:ImageDataset.__getitem__",),
        fix=_SMALL_PHOTOS,
        edits=_SMALLER_OR_CACHED,
        cycle=4,
    ),
    _timm.case(
        "recovery-interval",
        {"recovery_interval": 1},
        kind="checkpoint",
        markers=("saver.save_recovery(",),
        functions=("timm/utils/checkpoint_saver.py",),
        timed="timm.utils:CheckpointSaver.save_recovery",
        fix={"recovery_interval": NEVER},
        interval="recovery_interval",
    ),
    _ultralytics.case("healthy"),
    _ultralytics.case(
        "huge-photos",
        {"photos": "huge", "fraction": 0.2},
        kind="slow_workers",
        functions=("ultralytics/data/base.py:load_image", "ultralytics/utils/patches.py:imread"),
        fix=_SMALL_PHOTOS,
        edits={"training": _SMALL_PHOTOS},
    ),
    _ultralytics.case(
        "classify-on-a-cpu",
        {"task": "classify", "photos": "medium", "workers": 0, "as_on_a_gpu": False},
        kind="loader_in_main",
        functions=(
            "ultralytics/data/dataset.py:ClassificationDataset.__getitem__",
            "ultralytics/data/dataset.py:ClassificationDataset.imread",
            "ultralytics/utils/patches.py:imread",
        ),
        fix=_SMALL_PHOTOS,
        edits={"training": _SMALL_PHOTOS},
    ),
    _transformers.case("healthy"),
    _transformers.case("healthy-accumulation", {"accumulation": 4, "dataloader_num_workers": 1}),
    _transformers.case(
        "tokenizes-each-batch",
        {"lazy": True, "words": 8000},
        kind="loader_in_main",
        markers=("tokens = tokenizer(", "with_transform("),
        fix={"words": 100},
        edits={"none": {"lazy": False}},
    ),
    _transformers.case(
        "eval-steps",
        {"eval_steps": 20},
        kind="validation",
        markers=("arguments = TrainingArguments(",),
        functions=tuple(
            f"transformers/trainer.py:{name}"
            for name in (
                "_maybe_log_save_evaluate",
                "_evaluate",
                "evaluate",
                "evaluation_loop",
                "prediction_step",
            )
        ),
        timed="transformers.trainer:Trainer.evaluate",
        fix={"eval_steps": NEVER},
        interval="eval_steps",
    ),
    _transformers.case(
        "collects-garbage",
        {"collect_steps": 15},
        kind="gc",
        markers=("gc.collect()",),
        timed="FreeMemory.on_step_end",
        fix={"collect_steps": NEVER},
        edits={"none": {"collect_steps": NEVER}},
        interval="collect_steps",
    ),
    _sft.case("healthy"),
    _sft.case(
        "shell-command",
        {"guard_steps": 2},
        kind="costly_code",
        markers=("subprocess.check_output(",),
        timed="MemoryGuard.on_step_end",
        fix={"guard_steps": NEVER},
        edits={"none": {"guard_steps": NEVER}},
        interval="guard_steps",
    ),
    _grpo.case(
        "generation",
        kind="slow_rollout",
        markers=("config = GRPOConfig(",),
        functions=(
            "trl/trainer/grpo_trainer.py:_generate_single_turn",
            "trl/trainer/grpo_trainer.py:_generate",
            "transformers/generation/utils.py:generate",
            "transformers/generation/utils.py:_sample",
        ),
        timed="trl:GRPOTrainer._generate",
        fix={"num_iterations": 4},
        edits={"training": {"max_completion_length": 32}},
        cycle=4,
    ),
    _lightning.case("healthy"),
    _lightning.case(
        "val-check-interval",
        {"val_check_interval": 10, "validation_batches": 20},
        kind="validation",
        markers=("def validation_step", "trainer = lightning.Trainer("),
        functions=("lightning/pytorch/loops/evaluation_loop.py",),
        timed="lightning.pytorch.loops.evaluation_loop:_EvaluationLoop.run",
        fix={"val_check_interval": NEVER},
        interval="val_check_interval",
    ),
    _lightning.case(
        "histograms",
        {"histogram_steps": 4, "val_check_interval": NEVER},
        kind="logging",
        markers=("add_histogram(",),
        timed="Classifier.on_train_batch_end",
        fix={"histogram_steps": NEVER},
        interval="histogram_steps",
    ),
    _sb3.case("healthy", cycle=10),
    _sb3.case(
        "slow-environment",
        _SLOW_ROVER | {"substeps": 16_000},
        kind="slow_rollout",
        markers=("def drive", "= drive("),
        timed="stable_baselines3:PPO.collect_rollouts",
        fix={"substeps": 100},
        edits={"none": {"substeps": 8000}},
        cycle=10,
    ),
    _sb3.case(
        "environment-processes",
        _SLOW_ROVER | {"substeps": 24_000, "processes": True},
        kind="slow_rollout",
        markers=("def drive", "= drive("),
        timed="stable_baselines3:PPO.collect_rollouts",
        fix={"substeps": 100},
        edits={"none": {"substeps": 12_000}},
        cycle=10,
    ),
    _pyg.case("healthy"),
    _pyg.case(
        "transform-each-time",
        {"lazy": True, "walk_length": 32},
        kind="loader_in_main",
        markers=("= AddRandomWalkPE(", "= FakeDataset(", "repeated,"),
        functions=("torch_geometric/transforms/add_positional_encoding.py",),
        fix={"lazy": False},
        edits={"none": {"lazy": False}},
    ),
    _pyg.case(
        "tests-often",
        {"test_steps": 15},
        kind="validation",
        markers=("def test", "{test():"),
        timed="test",
        fix={"test_steps": NEVER},
        interval="test_steps",
    ),
    _keras.case("healthy"),
    _keras.case(
        "augments-in-a-pydataset",
        {"augment": True, "spline_order": 5, "widths": [32, 64, 64]},
        kind="loader_in_main",
        markers=("ndimage.rotate(", "Rotated(workers="),
        fix={"augment": False},
        edits={"none": {"augment": False}},
    ),
    _keras.case(
        "save-freq",
        {"save_freq": 1},
        kind="checkpoint",
        markers=("ModelCheckpoint(",),
        functions=("keras/src/callbacks/model_checkpoint.py", "keras/src/saving/saving_lib.py"),
        timed="keras.callbacks:ModelCheckpoint._save_model",
        fix={"save_freq": NEVER},
        interval="save_freq",
    ),
]
