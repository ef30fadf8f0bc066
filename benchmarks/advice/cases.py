"""Every case, by library."""

from benchmarks.advice.advising import (
    fuse,
    in_its_dialect,
    keep_workers,
    less_often,
    more_workers,
    no_pinning,
    no_workers,
    to_sdpa,
    wider_interval,
)
from benchmarks.advice.case import Case, Json, Seen
from benchmarks.advice.checks import computes_less, has_its_workers, rarer, shows
from trainmon.frameworks.dialect import Pause
from trainmon.schema.report import Action

_SHORT = {"epochs": 3}
_WORKERS = {"num_workers": 2}
_TIED = _WORKERS | {"persistent_workers": True, "prefetch_factor": 4, "timeout": 60}
_PINNING = "pinning itself"
_FUSED, _COMPILED = shows(fused=True), shows(compiled=True)
_BFLOAT16 = shows(dtype="torch.bfloat16")
_KEPT, _UNPINNED = shows(persistent_workers=True), shows(pin_memory=False)
_UNORDERED, _STORING = shows(in_order=False), shows(recomputes=False)
_in_bfloat16 = in_its_dialect(lambda each: each.mixed_precision("bfloat16", is_fused=False))
_compile = in_its_dialect(lambda each: each.compile())
_out_of_order = in_its_dialect(lambda each: each.loader({"in_order": False}))
_cache = in_its_dialect(lambda each: each.cache())
_more_environments = in_its_dialect(lambda each: each.more_environments(4))


def _pause(pause: Pause, when: str, arguments: Json, job: Json | None = None, **fields) -> Case:
    return Case(f"{pause}, {when}", less_often(pause), rarer(pause), arguments, job or {}, **fields)


def _no_setting(pause: Pause, when: str, arguments: Json, job: Json | None = None) -> Case:
    return Case(f"{pause}, {when}", less_often(pause), None, arguments, job or {})


def _without_the_nan_check(seen: Seen) -> Action | None:
    """It lies in the function that calls `training_step`."""
    names = [each.name for each in seen.stack]
    stack = seen.stack[: names.index("training_step")]
    return in_its_dialect(lambda each: each.remove_sync(stack))(seen)


TORCH = (
    Case("more workers", more_workers, has_its_workers),
    Case("more workers, unsharded stream", more_workers, has_its_workers, job={"data": "stream"}),
    Case("a second worker, unsharded", more_workers, None, {"num_workers": 1}, {"data": "stream"}),
    Case("more workers, sharded stream", more_workers, has_its_workers, job={"data": "sharded"}),
    Case("no workers", no_workers, has_its_workers, _TIED),
    Case("persistent workers", keep_workers, _KEPT, _WORKERS),
    Case("no pinning", no_pinning, _UNPINNED, {"pin_memory": True}, needs_a_gpu=_PINNING),
    Case("out of order", _out_of_order, _UNORDERED, _WORKERS),
    Case("fused", fuse, _FUSED),
    Case(
        "fused, from foreach with a GradScaler", fuse, _FUSED, {"foreach": True}, {"scaler": True}
    ),
    Case("compile", _compile, _COMPILED),
)

_STEPS = {"eval_strategy": "steps", "eval_steps": 4, "save_strategy": "steps", "save_steps": 4}
_RATIOS = _STEPS | {"eval_steps": 1 / 18, "save_steps": 1 / 18}
_EPOCHS = {"eval_strategy": "epoch", "save_strategy": "epoch"}
_BEST = {"load_best_model_at_end": True}
_HF_WORKERS = {"dataloader_num_workers": 2}
_HF_TIED = _HF_WORKERS | {
    "dataloader_persistent_workers": True,
    "dataloader_prefetch_factor": 4,
    "dataloader_multiprocessing_context": "fork",
}
_WITHIN_AN_EPOCH = {"save_strategy": "steps", "save_steps": 4}
TRANSFORMERS = (
    _pause("validation", "by step", _STEPS, run_length={"optimizer": 72, "epochs": 12}),
    _pause("validation", "by epoch", _EPOCHS),
    _pause("validation", "by step, best model", _STEPS | _BEST),
    _pause("validation", "by epoch, best model", _EPOCHS | _BEST),
    _pause("validation", "early stopping", _STEPS | _BEST, {"patience": 30}, effect="training"),
    _pause("checkpoint", "by step", _STEPS),
    _pause("checkpoint", "by epoch", _EPOCHS),
    _pause("checkpoint", "by epoch, best model", _EPOCHS | _BEST),
    _pause("checkpoint", "by ratio, best model", _RATIOS | _BEST),
    _pause("logging", "by step", {"logging_steps": 2}),
    _pause("logging", "by epoch", {"logging_strategy": "epoch"}),
    _pause("logging", "which sets eval_steps", {"logging_steps": 4, "eval_strategy": "steps"}),
    Case("more workers", more_workers, has_its_workers, _WITHIN_AN_EPOCH, _SHORT),
    Case("more workers, stream", more_workers, has_its_workers, {}, _SHORT | {"data": "stream"}),
    Case("no workers", no_workers, has_its_workers, _HF_TIED, _SHORT),
    Case("persistent workers", keep_workers, _KEPT, _HF_WORKERS | _WITHIN_AN_EPOCH, _SHORT),
    Case("out of order", _out_of_order, _UNORDERED, _HF_WORKERS, _SHORT),
    Case("fused", fuse, _FUSED, {"optim": "adamw_torch"}, _SHORT),
    Case("bfloat16", _in_bfloat16, _BFLOAT16, job=_SHORT),
    Case("compile", _compile, _COMPILED, job=_SHORT),
    Case(
        "no check for NaN",
        _without_the_nan_check,
        shows(hides_nan=False),
        job=_SHORT,
        needs_a_gpu="the wait",
    ),
    Case(
        "copy without waiting",
        in_its_dialect(lambda each: each.copy_without_waiting(is_pinned=False)),
        shows(non_blocking=True),
        job=_SHORT,
        needs_a_gpu="the copy",
    ),
    Case(
        "group by length",
        in_its_dialect(lambda each: each.group_by_length()),
        computes_less,
        job=_SHORT | {"steps": 24},  # It groups within a quarter of the data.
    ),
    Case(
        "keep activations",
        in_its_dialect(lambda each: each.keep_activations(())),
        _STORING,
        {"activation_checkpointing": True},
        _SHORT | {"model": "llama"},
    ),
    Case(
        "keep activations, under PEFT",
        in_its_dialect(lambda each: each.keep_activations(("PeftModel",))),
        _STORING,
        {"gradient_checkpointing": True},
        _SHORT | {"model": "lora"},
    ),
    Case("SDPA", to_sdpa, shows(attention="sdpa"), job=_SHORT | {"model": "llama"}),
    Case("SDPA, Gemma 2", to_sdpa, None, job=_SHORT | {"model": "gemma"}),
    Case(
        "SDPA, returning weights",
        to_sdpa,
        None,
        job=_SHORT | {"model": "llama", "config": {"output_attentions": True}},
    ),
)

ACCELERATE = (
    Case("more workers", more_workers, has_its_workers),
    Case("fused", fuse, _FUSED),
    Case("bfloat16", _in_bfloat16, _BFLOAT16),
)

_CLIPPING = {"gradient_clip_val": 1.0}
LIGHTNING = (
    _pause("validation", "by epoch", {}, run_length={"epochs": 12}),
    _pause("validation", "by batches", {"val_check_interval": 3}),
    _pause("validation", "by batches that leave a rest", {"val_check_interval": 4}),
    _pause("validation", "by fraction", {"val_check_interval": 0.5}),
    _pause(
        "validation", "across epochs", {"val_check_interval": 4, "check_val_every_n_epoch": None}
    ),
    _pause("validation", "early stopping", {}, {"patience": 30}, effect="training"),
    _no_setting("validation", "by time", {"val_check_interval": "00:01:00:00"}),
    _no_setting("validation", "plateau scheduler", {}, {"plateau": True}),
    _pause("checkpoint", "by epoch", {}),
    _pause("checkpoint", "by step", {"every_n_train_steps": 4}),
    _pause("checkpoint", "after rare validations", {"check_val_every_n_epoch": 3}, {"epochs": 30}),
    _pause("logging", "by step", {"log_every_n_steps": 2}),
    Case("more workers", more_workers, has_its_workers, job=_SHORT),
    Case("no workers", no_workers, has_its_workers, _TIED, _SHORT),
    Case("fused, clipping", fuse, _FUSED, _CLIPPING, _SHORT),
    Case("fused, mixed precision", fuse, _FUSED, {"precision": "bf16-mixed"}, _SHORT),
    Case("fused, both", fuse, None, _CLIPPING | {"precision": "bf16-mixed"}, _SHORT),
    Case("compile", _compile, _COMPILED, job=_SHORT),
    Case("bfloat16, clipping", _in_bfloat16, _BFLOAT16, _CLIPPING, _SHORT),
    Case(
        "bfloat16, fused and clipping",
        in_its_dialect(lambda each: each.mixed_precision("bfloat16", is_fused=True)),
        None,
        _CLIPPING | {"fused": True},
        _SHORT,
    ),
)

_BY_EPOCH, _BY_ITERATION = {"by_epoch": True}, {"by_epoch": False}
_EVERY_4 = {"val_interval": 4}
MMENGINE = (
    _pause("validation", "by epoch", {}, _BY_EPOCH, run_length={"epochs": 12, "optimizer": 72}),
    _pause("validation", "by iteration", _EVERY_4, _BY_ITERATION, run_length={"optimizer": 72}),
    _pause(
        "validation",
        "accumulating",
        _EVERY_4 | {"accumulative_counts": 2},
        _BY_ITERATION,
        run_length={"optimizer": 36},
    ),
    _pause("validation", "early stopping", {}, _BY_EPOCH | {"patience": 30}, effect="training"),
    _no_setting("validation", "dynamic intervals", {}, _BY_EPOCH | {"dynamic": True}),
    _pause("checkpoint", "by epoch", {}, _BY_EPOCH | {"hook": "checkpoint"}),
    _pause("checkpoint", "by iteration", {}, _BY_ITERATION | {"hook": "checkpoint"}),
    _pause("logging", "by epoch", {}, _BY_EPOCH),
    _pause("logging", "by iteration", {}, _BY_ITERATION),
    _no_setting("logging", "once an epoch", {"interval": 6}, _BY_EPOCH),
    Case("more workers, by epoch", more_workers, has_its_workers, job=_BY_EPOCH),
    Case("more workers, by iteration", more_workers, has_its_workers, job=_BY_ITERATION),
    Case("fused", fuse, _FUSED, job=_BY_EPOCH),
)

ULTRALYTICS = (
    Case("more workers, on a CPU", more_workers, None, job={"task": "detect"}),
    Case("cache, detection", _cache, shows(cached=True), job={"task": "detect"}, effect="training"),
    Case("cache, classes", _cache, shows(cached=True), job={"task": "classify"}, effect="none"),
    Case("compile", _compile, _COMPILED, job={"task": "classify"}),
    Case("cache, already on", _cache, None, {"cache": True}, {"task": "detect"}),
)

KERAS = (
    Case("more workers", more_workers, shows(in_workers=True), job=_SHORT, parameters=2),
    _pause("validation", "by epoch", {}, run_length={"epochs": 12}),
    _pause("validation", "early stopping", {}, {"patience": 30}, effect="training"),
    _no_setting("validation", "saving the best only", {}, {"best": True}),
    _pause("checkpoint", "by epoch", {}),
    _pause("checkpoint", "by step", {"save_freq": 4}),
    _no_setting("checkpoint", "the best only", {}, {"best": True}),
    Case("compile", _compile, _COMPILED, job=_SHORT),
    Case("bfloat16", _in_bfloat16, _BFLOAT16, job=_SHORT),
)

STABLE_BASELINES = (
    Case(
        "more environments",
        _more_environments,
        shows(environments=4, rollout=64),
        {"n_envs": 1, "n_steps": 64},
    ),
    Case("more environments, odd steps", _more_environments, None, {"n_envs": 1, "n_steps": 63}),
)

OPTIONS = tuple(
    Case(f"{name}, {parser}", advise, check, job={"program": f"by_{parser}.py"})
    for parser in ("argparse", "hydra", "omegaconf", "tyro", "hf_parser")
    for name, advise, check in (
        ("validation", wider_interval, rarer("validation")),
        ("more workers", more_workers, has_its_workers),
    )
)

LIBRARIES: dict[str, tuple[str, tuple[Case, ...]]] = {
    "torch": ("plain.py", TORCH),
    "transformers": ("hugging_face.py", TRANSFORMERS),
    "accelerate": ("accelerated.py", ACCELERATE),
    "lightning": ("lit.py", LIGHTNING),
    "mmengine": ("open_mmlab.py", MMENGINE),
    "ultralytics": ("yolo.py", ULTRALYTICS),
    "keras": ("keras_fit.py", KERAS),
    "stable-baselines": ("ppo.py", STABLE_BASELINES),
    "options": ("options.py", OPTIONS),
}
NEED_A_GPU = {
    "torch": "autocast on CUDA, TF32, cudnn.benchmark, deterministic algorithms",
    "transformers": "fp16, tf32, dataloader_pin_memory",
    "accelerate": "fp16, non_blocking",
    "lightning": "16-mixed",
    "mmengine": "AmpOptimWrapper",
    "ultralytics": "workers, amp",
}
"""The settings that are not followed, since a CPU refuses them or does without them."""
