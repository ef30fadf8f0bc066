"""mmengine's Runner, by epoch or by iteration."""

import torch
from mmengine.evaluator import BaseMetric, Evaluator
from mmengine.hooks import CheckpointHook, EarlyStoppingHook, LoggerHook
from mmengine.model import BaseModel
from mmengine.runner import Runner
from serving import BATCH, EPOCHS, FIRST_SAVE_AFTER, ROWS, STEPS, Rows, serve


class Model(BaseModel):
    def __init__(self, run):
        super().__init__()
        self.run, self.layer = run, torch.nn.Linear(1, 1)

    def forward(self, rows, mode):
        if mode != "loss":
            self.run.paused("validation", self.run.runner.iter)
            return self.layer(rows).tolist()
        self.run.trains_on(self.run.runner.iter // STEPS, rows)
        return {"loss": self.run.watched(self.layer(rows).mean())}


class Mean(BaseMetric):
    def process(self, _batch, results):
        self.results += results

    def compute_metrics(self, results):
        return {"loss": torch.tensor(results).mean().item()}


class Saving(CheckpointHook):
    def _save_checkpoint(self, runner):
        super()._save_checkpoint(runner)
        run, step = runner.model.run, runner.iter + (not self.by_epoch)
        run.paused("checkpoint", step)
        if step >= FIRST_SAVE_AFTER and not run.checkpoint:
            run.checkpoint = self.last_ckpt


class Logging(LoggerHook):
    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        run, step = runner.model.run, runner.iter + 1
        runner.visualizer.add_scalars = lambda *_, **__: run.paused("logging", step)
        super().after_train_iter(runner, batch_idx, data_batch, outputs)
        del runner.visualizer.add_scalars


class Quick(Runner):
    def _log_env(self, _config):
        """Describing the host takes longer than the training."""


def stacked(rows):
    return {"rows": torch.stack(rows)}


def loader(size, sampler, **others):
    sampler = {"type": sampler, "shuffle": False}
    return dict(dataset=Rows(), batch_size=size, sampler=sampler, collate_fn=stacked, **others)


def train(run):
    by_epoch = run.job["by_epoch"]
    intervals = {"checkpoint": {"interval": 1 if by_epoch else 4}, "logger": {"interval": 2}}
    intervals[run.job.get("hook", "logger")] |= run.take("interval")
    length = {"max_epochs": EPOCHS} if by_epoch else {"max_iters": EPOCHS * STEPS}
    sampler = "DefaultSampler" if by_epoch else "InfiniteSampler"
    patience = run.job.get("patience")
    if "dynamic" in run.job:
        run.arguments["dynamic_intervals"] = [(3, 1)]
    run.runner = Quick(
        Model(run),
        str(run.folder),
        train_dataloader=loader(BATCH, sampler, **run.take("num_workers", "persistent_workers")),
        val_dataloader=loader(ROWS, "DefaultSampler"),
        optim_wrapper={
            "optimizer": {"type": "AdamW", **run.take("fused", "foreach")},
            **run.take("accumulative_counts"),
        },
        train_cfg={"by_epoch": by_epoch, **length, **run.arguments},
        val_cfg={},
        val_evaluator=Evaluator(Mean()),
        default_hooks={
            "checkpoint": Saving(by_epoch=by_epoch, **intervals["checkpoint"]),
            "logger": Logging(**intervals["logger"]),
        },
        custom_hooks=[EarlyStoppingHook("loss", patience=patience)] if patience else [],
        log_processor={"by_epoch": by_epoch},
        log_level="ERROR",
        load_from=run.resume_from,
        resume=bool(run.resume_from),
    )
    if run.saved:
        checkpoint = torch.load(run.resume_from, weights_only=False)
        run.into_groups(checkpoint["optimizer"])
        torch.save(checkpoint, run.resume_from)
    run.runner.train()
    run.loads_with(run.runner.train_dataloader)
    run.updates_with(run.runner.optim_wrapper.optimizer)


serve(train)
