"""Hugging Face's Trainer."""

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

_LOOP = "_inner_training_loop"
_EVALUATING = "evaluate|evaluation_loop|prediction_step"
_COMPUTING_LOSS = (Pattern("transformers/trainer.py", "compute_loss"),)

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
    in_updates=("validation_interval", "checkpoint_interval"),
    settings={
        "num_workers": "dataloader_num_workers",
        "persistent_workers": "dataloader_persistent_workers",
        "validation_interval": "eval_steps",
        "checkpoint_interval": "save_steps",
    },
    harmless_options=("attn_implementation", "config_name", "report_to"),
    runs={
        "transformers/trainer.py": (
            RunCount(_LOOP, "epochs", "epoch", "self.state.num_train_epochs"),
            RunCount(_LOOP, "optimizer", "self.state.global_step", "self.state.max_steps"),
            RunCount(_LOOP, "accumulation", "self.args.gradient_accumulation_steps"),
        )
    },
    options={
        "transformers/trainer.py": (
            "self.args.optim",
            "self.args.group_by_length",
            "self.args.train_sampling_strategy",
        )
    },
    feeds={"transformers/trainer.py": "epoch_iterator"},
)
