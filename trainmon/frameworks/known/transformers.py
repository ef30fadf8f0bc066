"""Hugging Face's Trainer."""

from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern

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
    feeds={"transformers/trainer.py": "epoch_iterator"},
)
