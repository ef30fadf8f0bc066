"""The Transformers Trainer, on a linear model or a tiny Llama."""

import json
from pathlib import Path

import peft
import torch
from serving import BATCH, DATA_SETS, EPOCHS, FIRST_SAVE_AFTER, STEPS, serve
from transformers import (
    EarlyStoppingCallback,
    Gemma2Config,
    Gemma2ForCausalLM,
    LlamaConfig,
    LlamaForCausalLM,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)


class Texts(torch.utils.data.Dataset):
    """Each has its number as every token, and a length of its own."""

    def __init__(self, steps=STEPS):
        self.steps = steps

    def __len__(self):
        return BATCH * self.steps

    def __getitem__(self, index):
        if index >= len(self):
            raise IndexError(index)
        return {"input_ids": [index] * (2 + 5 * index % len(self))}


def padded(rows):
    rows = [torch.tensor(r["input_ids"]) if isinstance(r, dict) else r.long() for r in rows]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
    return {"input_ids": ids, "labels": ids}


class Linear(torch.nn.Linear):
    def forward(self, input_ids, labels):
        result = super().forward(input_ids[:, :1].float())
        self.computed = {"dtype": str(result.dtype), "compiled": torch.compiler.is_compiling()}
        return {"loss": result.float().mean()}


class Recording(TrainerCallback):
    def __init__(self, run):
        self.run = run

    def on_evaluate(self, args, state, control, **_):
        self.run.paused("validation", state.global_step)

    def on_log(self, args, state, control, logs, **_):
        if "loss" in logs:
            self.run.paused("logging", state.global_step)

    def on_save(self, args, state, control, **_):
        self.run.paused("checkpoint", state.global_step)
        if state.global_step >= FIRST_SAVE_AFTER and not self.run.checkpoint:
            self.run.checkpoint = self.run.folder / f"checkpoint-{state.global_step}"

    def on_train_end(self, args, state, control, optimizer, train_dataloader, **_):
        self.run.updates_with(optimizer)
        self.run.loads_with(train_dataloader.base_dataloader)
        self.run.facts["non_blocking"] = train_dataloader._non_blocking


class WatchedTrainer(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **others):
        result = super().compute_loss(model, inputs, return_outputs, **others)
        if return_outputs:
            return result
        self.run.trains_on(self.state.global_step // self.steps, inputs["input_ids"][:, 0])
        self.positions += inputs["input_ids"].numel()
        return self.run.watched(result)


def model_of(run):
    if "model" not in run.job:
        return Linear(1, 1)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "vocab_size": 16}
    attention = {"attn_implementation": "eager"} | run.take("attn_implementation")
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1}
    if run.job["model"] == "gemma":
        Gemma2ForCausalLM._supports_sdpa = True  # As older releases have it.
        model = Gemma2ForCausalLM(Gemma2Config(**sizes, **attention))
    else:
        model = LlamaForCausalLM(LlamaConfig(**sizes, **attention, **run.job.get("config", {})))
    run.show_model(model.lm_head)
    if run.job["model"] == "lora":
        model = peft.get_peft_model(model, peft.LoraConfig(r=2, target_modules=["q_proj"]))
    return model


def change_the_checkpoint(run):
    """A setting goes where the checkpoint already has its name."""
    path = Path(run.resume_from, "trainer_state.json")
    state = json.loads(path.read_text())
    state |= {name: run.saved.pop(name) for name in list(run.saved) if name in state}
    path.write_text(json.dumps(state))
    optimizer = torch.load(path.with_name("optimizer.pt"))
    run.into_groups(optimizer)
    torch.save(optimizer, path.with_name("optimizer.pt"))


def train(run):
    model, callbacks = model_of(run), [Recording(run)]
    if "patience" in run.job:
        callbacks.append(EarlyStoppingCallback(run.job["patience"]))
    steps = run.job.get("steps", STEPS)
    usual = {"save_strategy": "epoch", "dataloader_pin_memory": False, "use_cpu": True}
    arguments = TrainingArguments(
        run.folder,
        max_steps=steps * run.job.get("epochs", EPOCHS),
        per_device_train_batch_size=BATCH,
        per_device_eval_batch_size=BATCH * STEPS,
        report_to="none",
        disable_tqdm=True,
        remove_unused_columns=False,
        **usual | run.arguments,
    )
    data = DATA_SETS[run.job["data"]]() if "data" in run.job else Texts(steps)
    trainer = WatchedTrainer(model, arguments, padded, data, Texts(), callbacks=callbacks)
    trainer.run, trainer.steps, trainer.positions = run, steps, 0
    if run.resume_from:
        change_the_checkpoint(run)
    trainer.train(run.resume_from)
    run.facts |= getattr(model, "computed", {})
    run.facts["positions"] = trainer.positions
    run.facts["hides_nan"] = trainer.args.logging_nan_inf_filter
    if "model" in run.job:
        run.facts["recomputes"] = model.is_activation_checkpointing
        run.facts["attention"] = model.config._attn_implementation


serve(train)
