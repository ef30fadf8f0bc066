"""TRL: GRPO, which generates its own batches."""

from datasets import Dataset
from options import read_options
from tiny_llama import make_model, make_texts, make_tokenizer
from trl import GRPOConfig, GRPOTrainer

options = read_options()


def variety(completions, **kwargs):
    return [float(len(set(completion))) + completion.count("7") for completion in completions]


config = GRPOConfig(
    "checkpoints",
    use_cpu=True,
    bf16=False,
    gradient_checkpointing=False,
    report_to="none",
    max_steps=100_000,
    per_device_train_batch_size=4,
    num_generations=4,
    max_completion_length=options.max_completion_length,
    num_iterations=options.num_iterations,
    save_steps=5000,
)
trainer = GRPOTrainer(
    make_model(),
    variety,
    config,
    train_dataset=Dataset.from_dict({"prompt": make_texts(1000, 32)}),
    processing_class=make_tokenizer(),
)
trainer.train()
