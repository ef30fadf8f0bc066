"""TRL: supervised fine-tuning."""

import subprocess
import sys

from datasets import Dataset
from options import read_options
from tiny_llama import make_model, make_texts, make_tokenizer
from transformers import TrainerCallback
from trl import SFTConfig, SFTTrainer

options = read_options()
FREE_MEMORY = [sys.executable, "-I", "-c", "import psutil; print(psutil.virtual_memory().free)"]


class MemoryGuard(TrainerCallback):
    """Asks a tool, as people ask nvidia-smi."""

    def on_step_end(self, args, state, control, **kwargs):
        if state.global_step % options.guard_steps == 0:
            free = int(subprocess.check_output(FREE_MEMORY))
            control.should_training_stop = free < 1 << 20


config = SFTConfig(
    "checkpoints",
    use_cpu=True,
    bf16=False,
    gradient_checkpointing=False,
    report_to="none",
    max_steps=100_000,
    per_device_train_batch_size=8,
    max_length=128,
    save_steps=5000,
)
trainer = SFTTrainer(
    make_model(),
    config,
    train_dataset=Dataset.from_dict({"text": make_texts(1000, 130)}),
    processing_class=make_tokenizer(),
    callbacks=[MemoryGuard()],
)
trainer.train()
