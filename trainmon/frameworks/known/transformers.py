"""Hugging Face's Trainer."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.dialect import (
    FUSED,
    Cadence,
    Change,
    Dialect,
    Half,
    Pause,
    Rarer,
    patience_price,
    plateau_price,
)
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.insides import AttentionChoice
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Value
from trainmon.schema.samples import Stack

_LOOP = "_inner_training_loop"
_EVALUATING = "evaluate|evaluation_loop|prediction_step"
_COMPUTING_LOSS = (Pattern("transformers/trainer.py", "compute_loss"),)
_ARGUMENTS = (
    "TrainingArguments",
    "Seq2SeqTrainingArguments",
    "SFTConfig",
    "DPOConfig",
    "GRPOConfig",
)
_CALL = "|".join(_ARGUMENTS)
_OF_THE_ARGUMENTS = """
    optim group_by_length train_sampling_strategy eval_strategy save_strategy logging_strategy
    load_best_model_at_end logging_nan_inf_filter lr_scheduler_type fp16 gradient_checkpointing
    activation_checkpointing dataloader_in_order dataloader_multiprocessing_context
    dataloader_prefetch_factor accelerator_config.non_blocking
"""
_STOPPING = "self.callback_handler.callbacks[EarlyStoppingCallback]"
_OPTIONS = (
    {path.rpartition(".")[2]: f"self.args.{path}" for path in _OF_THE_ARGUMENTS.split()}
    # The state's intervals are those that count. Resuming takes them from the checkpoint.
    | {name: f"self.state.{name}" for name in ("eval_steps", "save_steps", "logging_steps")}
    | {"early_stopping_patience": f"{_STOPPING}.early_stopping_patience"}
)
_PREFIXES: dict[Pause, str] = {"validation": "eval", "checkpoint": "save", "logging": "logging"}
_ALWAYS_THERE = ("num_workers", "persistent_workers", "pin_memory", "prefetch_factor")
_NAN_CHECK = Pattern("transformers/trainer.py", f"{_LOOP}|_run_epoch")


class TrainerDialect(Dialect):
    @property
    def reacts_to_validation(self) -> bool:
        plateau = self.options.get("lr_scheduler_type") in ("reduce_lr_on_plateau", "greedy")
        return plateau or "early_stopping_patience" in self.options

    def loader(self, arguments: Mapping[str, Value]) -> Change | None:
        named = {f"dataloader_{name}": value for name, value in arguments.items()}
        context = "dataloader_multiprocessing_context"
        named.pop(context, None)
        if self.options.get(context) and arguments.get("num_workers") == 0:
            named[context] = None
        always = {f"dataloader_{name}" for name in _ALWAYS_THERE}
        taken = {name: value for name, value in named.items() if name in {*always, *self.options}}
        return Change(taken, _CALL) if next(iter(named)) in taken else None

    def cadence(self, pause: Pause) -> Cadence | None:
        prefix = _PREFIXES[pause]
        strategy, steps = self.options.get(f"{prefix}_strategy"), self.number(f"{prefix}_steps")
        if strategy == "steps" and steps:
            return Cadence(steps, "updates", _CALL)
        return Cadence(1, "epochs", _CALL) if strategy == "epoch" else None

    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        prefix = _PREFIXES[pause]
        if (now := self._interval(prefix, rarer)) is None:
            return None
        steps = {prefix: now * rarer.times}
        evaluates, saves = (self._interval(each, rarer) for each in ("eval", "save"))
        # The best model must be saved right when it is evaluated, and a ratio mixes with no count.
        if self.options.get("load_best_model_at_end") and pause != "logging" and saves:
            if pause == "validation":
                steps["save"] = steps["eval"] * math.ceil(saves / steps["eval"])
            elif evaluates:
                steps["eval"] = evaluates
        # If it is not given, eval_steps follows logging_steps.
        if pause == "logging" and self.options.get("eval_strategy") == "steps" and evaluates == now:
            steps["eval"] = now
        return self._with_its_price(self._by_steps(steps), pause, rarer.times)

    def _interval(self, prefix: str, rarer: Rarer) -> int | None:
        """In updates."""
        strategy = self.options.get(f"{prefix}_strategy")
        by_steps = self.number(f"{prefix}_steps") if strategy == "steps" else None
        return rarer.epoch_updates if strategy == "epoch" else by_steps

    def _by_steps(self, steps: Mapping[str, int]) -> Change:
        saved: dict[str, Value] = {f"{prefix}_steps": count for prefix, count in steps.items()}
        strategies = (f"{prefix}_strategy" for prefix in steps)
        switched = {name: "steps" for name in strategies if self.options.get(name) != "steps"}
        also = (
            f"To resume, change {' and '.join(saved)} in the checkpoint's trainer_state.json too."
        )
        return Change(saved | switched, _CALL, also=also, saved=saved)

    def _with_its_price(self, change: Change, pause: Pause, times: int) -> Change:
        if pause != "validation":
            return change
        if patience := self.number("early_stopping_patience"):
            price = patience_price("early_stopping_patience", patience, times)
            return replace(change, effect="training", price=price)
        if self.reacts_to_validation:
            return replace(change, effect="training", price=plateau_price(times))
        rarer = "Checkpoints become as rare, as load_best_model_at_end requires."
        return replace(change, price=rarer) if "save_steps" in change.settings else change

    def fuse(self, optimizer: str, is_users: bool) -> Change | None:
        if is_users or optimizer != "AdamW" or self.options.get("optim") != "adamw_torch":
            return super().fuse(optimizer, is_users) if is_users else None
        also = "To resume, first put fused=True into the param_groups of the saved optimizer.pt."
        return Change({"optim": "adamw_torch_fused"}, _CALL, also=also, saved=FUSED)

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        if dtype == "float16":
            return Change({"fp16": True}, _CALL)
        return Change({"bf16": True} | ({"fp16": False} if self.options.get("fp16") else {}), _CALL)

    def tf32(self) -> Change | None:
        return Change({"tf32": True}, _CALL)

    def compile(self) -> Change | None:
        return Change({"torch_compile": True}, _CALL)

    def keep_activations(self, wrappers: Collection[str]) -> Change | None:
        """PEFT's prepare_model_for_kbit_training turns it on, whatever the Trainer is told."""
        names = "activation_checkpointing", "gradient_checkpointing"
        switched_on: dict[str, Value] = {name: False for name in names if self.options.get(name)}
        by_peft = "pass use_gradient_checkpointing=False to any prepare_model_for_kbit_training"
        if not switched_on:
            call = "remove the model's gradient_checkpointing_enable()"
            return Change(words=f"{call}, or {by_peft}" if "PeftModel" in wrappers else call)
        return Change(
            switched_on, _CALL, also=f"Also {by_peft}." if "PeftModel" in wrappers else None
        )

    def trim_padding(self) -> Change | None:
        words = 'tokenize without padding, and let the collator pad with padding="longest"'
        return Change({"padding": "longest"}, words=words)

    def group_by_length(self) -> Change | None:
        strategy, grouped = map(self.options.get, ("train_sampling_strategy", "group_by_length"))
        also = "Resume at an epoch's end, since the order within an epoch changes."
        if strategy in ("random", "sequential"):
            return Change({"train_sampling_strategy": "group_by_length"}, _CALL, also=also)
        if strategy is None and grouped is False:
            return Change({"group_by_length": True}, _CALL, also=also)
        if strategy or grouped:
            price = "Without a mask between them, packed rows attend to each other."
            return Change(words="pack several rows into one", price=price)
        return super().group_by_length()

    def copy_without_waiting(self, is_pinned: bool | None) -> Change | None:
        settings: dict[str, Value] = {}
        if not self.options.get("non_blocking"):
            settings["accelerator_config"] = {"non_blocking": True}
        settings |= {} if is_pinned else {"dataloader_pin_memory": True}
        also = (
            "Keep any other keys of accelerator_config."
            if "accelerator_config" in settings
            else None
        )
        return Change(settings, _CALL, also=also) if settings else None

    def remove_sync(self, stack: Stack) -> Change | None:
        if _NAN_CHECK.matches(stack[-1]) and self.options.get("logging_nan_inf_filter", True):
            price = "The log then shows a loss of NaN, which it now hides."
            return Change({"logging_nan_inf_filter": False}, _CALL, price=price)
        return super().remove_sync(stack)


FRAMEWORK = Framework(
    name="Transformers",
    phases={
        "validation": (
            Pattern("transformers/trainer.py", _EVALUATING),
            Pattern("transformers/trainer_seq2seq.py", _EVALUATING),
        ),
        "checkpoint": (
            Pattern("transformers/trainer.py", "_save_checkpoint|save_model"),
            Pattern("transformers/modeling_utils.py", "save_pretrained"),
        ),
        "data": (Pattern("transformers/trainer.py", "get_batch_samples"),),
        "logging": (Pattern("transformers/trainer.py", "log"),),
        "generation": (Pattern("transformers/generation/utils.py", "generate"),),
        "forward": _COMPUTING_LOSS,
    },
    trainer=(Pattern("transformers/trainer.py", "train"),),
    computes_loss=_COMPUTING_LOSS,
    attention=AttentionChoice(
        config="config",
        chosen="_attn_implementation_internal",
        supports_sdpa="_supports_sdpa",
        # Older releases claim SDPA for Gemma 2, and then leave out its capping.
        beyond_sdpa=("attn_logit_softcapping", "output_attentions", "_output_attentions"),
        to_sdpa=Change(
            {"attn_implementation": "sdpa"}, words='load the model with attn_implementation="sdpa"'
        ),
    ),
    dialect=TrainerDialect,
    calls=_ARGUMENTS,
    setting_names=("dataloader_num_workers", "eval_steps", "save_steps", "logging_steps"),
    harmless_options=("attn_implementation", "config_name", "report_to"),
    runs={
        "transformers/trainer.py": (
            RunCount(_LOOP, "epochs", "epoch", "self.state.num_train_epochs"),
            RunCount(_LOOP, "optimizer", "self.state.global_step", "self.state.max_steps"),
            RunCount(_LOOP, "accumulation", "self.args.gradient_accumulation_steps"),
        )
    },
    options={"transformers/trainer.py": _OPTIONS},
    feeds={"transformers/trainer.py": "epoch_iterator"},
)
