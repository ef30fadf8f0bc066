"""Transformers: the Trainer, on documents that are cut to one length."""

import gc

from datasets import Dataset
from options import read_options
from tiny_llama import make_model, make_texts, make_tokenizer
from transformers import Trainer, TrainerCallback, TrainingArguments, default_data_collator

options = read_options()
tokenizer = make_tokenizer()


def tokenize(rows):
    tokens = tokenizer(rows["text"], truncation=True, max_length=96)["input_ids"]
    return {"input_ids": tokens, "labels": tokens}


def documents(count):
    texts = Dataset.from_dict({"text": make_texts(count, options.words)})
    if options.lazy:
        return texts.with_transform(tokenize)
    return texts.map(tokenize, batched=True, remove_columns="text").with_format("torch")


class FreeMemory(TrainerCallback):
    def on_step_end(self, args, state, control, **kwargs):
        if state.global_step % options.collect_steps == 0:
            gc.collect()


arguments = TrainingArguments(
    "checkpoints",
    use_cpu=True,
    report_to="none",
    max_steps=100_000,
    per_device_train_batch_size=8,
    gradient_accumulation_steps=options.accumulation,
    remove_unused_columns=False,
    dataloader_num_workers=options.dataloader_num_workers,
    dataloader_persistent_workers=options.dataloader_persistent_workers,
    dataloader_prefetch_factor=options.dataloader_prefetch_factor,
    dataloader_pin_memory=options.dataloader_pin_memory,
    eval_strategy=options.eval_strategy,
    eval_steps=options.eval_steps,
    save_strategy=options.save_strategy,
    save_steps=options.save_steps,
    logging_strategy=options.logging_strategy,
    logging_steps=options.logging_steps,
)
trainer = Trainer(
    make_model(),
    arguments,
    data_collator=default_data_collator,
    train_dataset=documents(2000),
    eval_dataset=documents(96),
    callbacks=[FreeMemory()],
)
trainer.train()
