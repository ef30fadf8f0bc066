"""Hugging Face's Trainer, with no log but its own state."""

from common import Batches, Net, Timers, parse_options
from transformers import Trainer, TrainingArguments

options = parse_options()
timers = Timers(options)


class TimedTrainer(Trainer):
    def training_step(self, *arguments):
        timers.stepped()
        return super().training_step(*arguments)

    def evaluate(self, *arguments, **keywords):
        with timers.timing("validation"):
            return super().evaluate(*arguments, **keywords)

    def _save_checkpoint(self, *arguments):
        with timers.timing("checkpoint"):
            super()._save_checkpoint(*arguments)


strategy = "steps" if options.batches else "no"
settings = TrainingArguments(
    options.out_dir,
    per_device_train_batch_size=1,
    per_device_eval_batch_size=1,
    max_steps=100_000,
    optim="sgd",
    logging_steps=50,
    eval_strategy=strategy,
    eval_steps=options.every,
    save_strategy=strategy,
    save_steps=options.every,
    prediction_loss_only=True,
    ignore_data_skip=True,
    report_to="none",
    disable_tqdm=True,
    use_cpu=True,
)
trainer = TimedTrainer(
    Net(options.ballast),
    settings,
    data_collator=lambda items: items[0],
    train_dataset=Batches(100_000),
    eval_dataset=Batches(options.batches),
)
trainer.train(resume_from_checkpoint=options.resume)
