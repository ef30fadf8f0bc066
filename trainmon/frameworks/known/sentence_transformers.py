"""Sentence Transformers: its trainers, which build on Transformers', and `fit`."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from trainmon.frameworks.counting import LoopObject, RunCount
from trainmon.frameworks.dialect import Change, Dialect, Half, Pause, Rarer
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.known.transformers import TrainerDialect
from trainmon.frameworks.pattern import Pattern
from trainmon.schema.report import Value
from trainmon.schema.samples import Stack

_PACKAGE = "sentence_transformers/"
_KINDS = "", "base/", "sentence_transformer/", "cross_encoder/", "sparse_encoder/"
"""Its folders. The first is from before there were several kinds of model."""


def _files(name: str) -> tuple[str, ...]:
    return tuple(f"{_PACKAGE}{kind}{name}" for kind in _KINDS)


_FIT_FILES = _files("fit_mixin.py")
_FIT = Pattern(_FIT_FILES, "fit|old_fit")
_OLD_FIT = Pattern(_FIT_FILES, "old_fit")
"""It has a loop of its own. `fit` builds a trainer, whose arguments the user cannot reach."""
_SAVES_BY_STEPS = Pattern((_PACKAGE, "transformers/trainer.py"), "_save_checkpoint")
_COMPUTING_LOSS = (Pattern(_files("trainer.py"), "compute_loss"),)
_ARGUMENTS = (
    "SentenceTransformerTrainingArguments",
    "CrossEncoderTrainingArguments",
    "SparseEncoderTrainingArguments",
)
_PASSED_TO_THE_LOADER = "num_workers", "persistent_workers", "pin_memory", "prefetch_factor"
_INTERVALS = {
    "validation": ("evaluation_steps", "eval_steps"),
    "checkpoint": ("checkpoint_save_steps", "save_steps"),
}
"""What `fit` calls each, and what its trainer does."""
_OLD_LOOP = LoopObject(
    function="old_fit",
    total="global_step",
    in_epoch="training_steps",
    epoch_length=("steps_per_epoch",),
    batches="data_iterator",
    from_zero=True,
)


class SentenceDialect(TrainerDialect):
    def _if_reachable(self, change: Change | None) -> Change | None:
        """Moves a change of Transformers' arguments to this library's own."""
        if change is None or "TrainingArguments" not in (change.call or ""):
            return change
        return None if self.runs(_FIT) else replace(change, call="|".join(_ARGUMENTS))

    def loader(self, arguments: Mapping[str, Value]) -> Change | None:
        if self.runs(_OLD_FIT):
            return Dialect.loader(self, arguments)
        if next(iter(arguments)) not in _PASSED_TO_THE_LOADER:
            return None
        return self._if_reachable(super().loader(arguments))

    def less_often(self, pause: Pause, rarer: Rarer) -> Change | None:
        if not self.runs(_FIT):
            return self._if_reachable(super().less_often(pause, rarer))
        # `fit` also saves the best model, which no interval of saving governs.
        if pause == "logging" or (pause == "checkpoint" and not self.runs(_SAVES_BY_STEPS)):
            return None
        name, in_the_state = _INTERVALS[pause]
        if not (given := self.number(name)):
            return None
        every = (self.number(in_the_state) or given) * rarer.times
        notes = ["It still validates after each epoch."] if pause == "validation" else []
        saved = None
        if not self.runs(_OLD_FIT):
            saved = {in_the_state: every}
            notes += [f"To resume, change {in_the_state} in the checkpoint's trainer_state.json."]
        words = f"pass {name}={every} to fit"
        return Change({name: every}, words=words, also=" ".join(notes) or None, saved=saved)

    def fuse(self, optimizer: str, is_users: bool) -> Change | None:
        return self._if_reachable(super().fuse(optimizer, is_users))

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        if self.runs(_FIT) and dtype == "float16":
            return Change({"use_amp": True}, words="pass use_amp=True to fit")
        return self._if_reachable(super().mixed_precision(dtype, is_fused))

    def tf32(self) -> Change | None:
        return self._if_reachable(super().tf32()) or Dialect.tf32(self)

    def compile(self) -> Change | None:
        return self._if_reachable(super().compile())

    def keep_activations(self, wrappers: Collection[str]) -> Change | None:
        return self._if_reachable(super().keep_activations(wrappers))

    def trim_padding(self) -> Change | None:
        """It already pads each batch only to its longest row."""
        return None

    def group_by_length(self) -> Change | None:
        """Its own batch samplers ignore that setting, and a batch's rows are the negatives."""
        return None

    def copy_without_waiting(self, is_pinned: bool | None) -> Change | None:
        return self._if_reachable(super().copy_without_waiting(is_pinned))

    def remove_sync(self, stack: Stack) -> Change | None:
        return self._if_reachable(super().remove_sync(stack))


FRAMEWORK = Framework(
    name="Sentence Transformers",
    phases={
        "validation": (
            Pattern(_files("evaluation/"), "__call__"),
            Pattern(_files("trainer.py"), "evaluate|evaluation_loop"),
        ),
        "checkpoint": (Pattern(_PACKAGE, "save|save_pretrained|_save_checkpoint"),),
        "logging": (Pattern(_files("trainer.py"), "log"),),
        "forward": _COMPUTING_LOSS,
    },
    trainer=(_FIT,),
    computes_loss=_COMPUTING_LOSS,
    dialect=SentenceDialect,
    in_use=(Pattern(_files("trainer.py")),),
    calls=_ARGUMENTS,
    setting_names=("evaluation_steps", "checkpoint_save_steps"),
    loops=dict.fromkeys(_FIT_FILES, _OLD_LOOP),
    runs=dict.fromkeys(_FIT_FILES, (RunCount("old_fit", "epochs", "epoch", "epochs"),)),
    options={file: {name: name for name, _ in _INTERVALS.values()} for file in _FIT_FILES},
)
