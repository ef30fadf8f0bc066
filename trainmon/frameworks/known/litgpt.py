"""LitGPT's commands for finetuning and pretraining. Their users type flags, and edit no code."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.dialect import Change, Dialect, Half, Pause, Rarer
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Value

_METHODS = "full", "lora", "lora_legacy", "adapter", "adapter_v2"
_FINETUNING = tuple(f"litgpt/finetune/{method}.py" for method in _METHODS)
_PRETRAINING = "litgpt/pretrain.py"
_SCRIPTS = (*_FINETUNING, _PRETRAINING)
_INTERVALS: dict[Pause, str] = {
    "validation": "eval.interval",
    "checkpoint": "train.save_interval",
    "logging": "train.log_interval",
}
_OPTIONS = {path: path for path in (*_INTERVALS.values(), "data.num_workers", "quantize")}
_ACCUMULATION = RunCount("fit", "accumulation", "running_loss.window")
_FINETUNING_RUN = (
    RunCount("fit", "epochs", "train_iterator.epoch", "train.epochs"),
    RunCount("fit", "optimizer", "scheduler.last_epoch", "train.max_steps"),
    _ACCUMULATION,
)
_PRETRAINING_RUN = (
    RunCount("fit", "optimizer", "state.iter_num", "max_iters", per=_ACCUMULATION.value),
    _ACCUMULATION,
)


def _flag(name: str, value: Value) -> Change:
    return Change({f"--{name}": value}, words=f"run it with --{name} {value}")


class CommandDialect(Dialect):
    def loader(self, arguments: Mapping[str, Value]) -> Change | None:
        """In pretraining, the workers decide the order of the data, and are in the checkpoint."""
        has_flag = "data.num_workers" in self.options and self.runs(Pattern(_FINETUNING))
        if has_flag and "num_workers" in arguments:
            change = _flag("data.num_workers", arguments["num_workers"])
            return replace(change, condition="--data comes before it")
        return None

    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        every = self.number(_INTERVALS[pause])
        return _flag(_INTERVALS[pause], every * rarer.times) if every else None

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        """It refuses that with quantization. Fabric cannot clip a fused optimizer in float16."""
        if self.options.get("quantize") or (is_fused and dtype == "float16"):
            return None
        return _flag("precision", "bf16-mixed" if dtype == "bfloat16" else "16-mixed")

    # It has no flag for any of the rest.

    def fuse(self, optimizer: str, is_users: bool) -> Change | None:
        return None

    def compile(self) -> Change | None:
        return None

    def keep_activations(self, wrappers: Collection[str]) -> Change | None:
        return None

    def trim_padding(self) -> Change | None:
        return None

    def group_by_length(self) -> Change | None:
        return None

    def copy_without_waiting(self, is_pinned: bool | None) -> Change | None:
        return None


FRAMEWORK = Framework(
    name="LitGPT",
    phases={
        "validation": (Pattern(_SCRIPTS, "validate|generate_example"),),
        "checkpoint": (
            Pattern(_SCRIPTS, r"save_\w*checkpoint"),
            Pattern("litgpt/", "save_hyperparameters|save_config|copy_config_files"),
        ),
        "data": (Pattern("litgpt/utils.py", "__next__"),),
        "forward": (Pattern("litgpt/utils.py", "chunked_cross_entropy"),),
    },
    trainer=(Pattern(_SCRIPTS, "fit"),),
    dialect=CommandDialect,
    setting_names=("interval", "save_interval", "log_interval"),
    options=dict.fromkeys(_SCRIPTS, _OPTIONS),
    runs=dict.fromkeys(_FINETUNING, _FINETUNING_RUN) | {_PRETRAINING: _PRETRAINING_RUN},
    feeds=dict.fromkeys(_SCRIPTS, "train_iterator._iterator"),
)
