"""A small GPT-2 under the Hugging Face Trainer, with save_steps left from a test of resuming."""

import sys

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

torch.set_num_threads(1)

blocks = torch.randint(1000, (6000, 32))
train_dataset = [{"input_ids": block, "labels": block} for block in blocks]
config = GPT2Config(
    vocab_size=1000, n_positions=32, n_embd=384, n_layer=3, n_head=6, bos_token_id=0, eos_token_id=0
)
training_args = TrainingArguments(
    output_dir="gpt2-small",
    per_device_train_batch_size=2,
    num_train_epochs=10_000,
    save_steps=5000 if "--fixed" in sys.argv else 2,
    save_total_limit=1,
    report_to="none",
    use_cpu=True,
)
trainer = Trainer(model=GPT2LMHeadModel(config), args=training_args, train_dataset=train_dataset)
trainer.train()
