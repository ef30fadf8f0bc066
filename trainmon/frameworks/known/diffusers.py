"""Hugging Face's diffusers, and the example scripts that people train it with."""

from collections.abc import Collection

from trainmon.frameworks.counting import RunCount
from trainmon.frameworks.dialect import Change, Dialect, Half
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.known.accelerate import AccelerateDialect
from trainmon.frameworks.pattern import Pattern

_NAMES = """
    train_text_to_image train_text_to_image_lora train_text_to_image_sdxl
    train_text_to_image_lora_sdxl train_dreambooth train_dreambooth_lora train_dreambooth_lora_sdxl
    train_dreambooth_sd3 train_dreambooth_lora_sd3 train_dreambooth_flux train_dreambooth_lora_flux
    train_controlnet train_controlnet_sdxl train_controlnet_sd3 train_controlnet_flux
    train_instruct_pix2pix train_instruct_pix2pix_sdxl train_t2i_adapter_sdxl textual_inversion
    textual_inversion_sdxl
"""
_SCRIPTS = tuple(f"{name}.py" for name in _NAMES.split())
"""They are not installed, but copied. So their intervals and workers are read as any user's are."""
_FLAGS = "mixed_precision", "allow_tf32", "gradient_checkpointing"
_RUN = (
    RunCount("main", "epochs", "epoch", "args.num_train_epochs"),
    # The scripts round their epochs up, and leave the last one at this limit.
    RunCount("main", "optimizer", "global_step", "args.max_train_steps"),
)


class ScriptDialect(AccelerateDialect):
    """A flag is named only if the script was seen to have it."""

    def mixed_precision(self, dtype: Half, is_fused: bool) -> Change | None:
        if "mixed_precision" not in self.options:
            # diffusers' models also train in loops that have no Accelerator.
            words = AccelerateDialect if self.runs(Pattern("accelerate/")) else Dialect
            return words.mixed_precision(self, dtype, is_fused)
        value = "bf16" if dtype == "bfloat16" else "fp16"
        return Change({"--mixed_precision": value}, words=f"run it with --mixed_precision {value}")

    def tf32(self) -> Change | None:
        if self.options.get("allow_tf32") is False:
            return Change({"--allow_tf32": True}, words="run it with --allow_tf32")
        return super().tf32()

    def keep_activations(self, wrappers: Collection[str]) -> Change | None:
        if self.options.get("gradient_checkpointing"):
            return Change(words="run it without --gradient_checkpointing")
        return super().keep_activations(wrappers)


FRAMEWORK = Framework(
    name="diffusers",
    phases={
        "validation": (Pattern("diffusers/pipelines/", "__call__"),),
        "checkpoint": (Pattern("diffusers/", "save_pretrained|save_lora_weights"),),
        "optimizer": (Pattern("diffusers/training_utils.py", "step"),),
    },
    dialect=ScriptDialect,
    in_use=(Pattern("diffusers/"),),
    setting_names=(
        "checkpointing_steps",
        "dataloader_num_workers",
        "max_train_steps",
        "validation_epochs",
        "validation_steps",
    ),
    runs=dict.fromkeys(_SCRIPTS, _RUN),
    options={script: {flag: f"args.{flag}" for flag in _FLAGS} for script in _SCRIPTS},
)
