"""Lightning's Trainer. Its loader takes keywords that the source does not show."""

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import Logger
from serving import BATCH, EPOCHS, RESUME_AT, ROWS, Rows, serve
from torch.utils.data import DataLoader

OF_THE_LOADER = "num_workers persistent_workers prefetch_factor timeout multiprocessing_context"


class Model(lightning.LightningModule):
    def __init__(self, run):
        super().__init__()
        self.run, self.layer = run, torch.nn.Linear(1, 1)
        self.of_the_optimizer = run.take("fused", "foreach")

    def training_step(self, rows, _index):
        self.run.trains_on(self.current_epoch, rows)
        result = self.layer(rows)
        self.run.facts["compiled"] = torch.compiler.is_compiling()
        self.run.facts["dtype"] = str(result.dtype)
        self.log("loss", result.mean())
        return self.run.watched(result.float().mean())

    def validation_step(self, rows, _index):
        self.run.paused("validation", self.global_step)
        self.log("val_loss", self.layer(rows).mean())

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), **self.of_the_optimizer)
        if not self.run.job.get("plateau"):
            return optimizer
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
        return [optimizer], [{"scheduler": scheduler, "monitor": "val_loss"}]

    def on_load_checkpoint(self, checkpoint):
        self.run.into_groups(checkpoint["optimizer_states"][0])

    def on_train_epoch_end(self):
        if self.global_step == RESUME_AT:
            self.run.checkpoint = self.run.folder / "resume.ckpt"
            self.trainer.save_checkpoint(self.run.checkpoint)

    def on_train_end(self):
        self.run.updates_with(self.trainer.optimizers[0])


class Saving(ModelCheckpoint):
    def _save_checkpoint(self, trainer, filepath):
        trainer.lightning_module.run.paused("checkpoint", trainer.global_step)
        super()._save_checkpoint(trainer, filepath)


class Recording(Logger):
    name, version = "recording", 0

    def __init__(self, run):
        super().__init__()
        self.run = run

    def log_hyperparams(self, params):
        pass

    def log_metrics(self, metrics, step):
        if "loss" in metrics:
            self.run.paused("logging", step + 1)


def train(run):
    model = Model(run)
    if run.arguments.pop("torch.compile", False):
        model = torch.compile(model)
    loader = DataLoader(Rows(), BATCH, **run.take(*OF_THE_LOADER.split()))
    callbacks = [Saving(run.folder, **run.take("every_n_epochs", "every_n_train_steps"))]
    if "patience" in run.job:
        callbacks.append(EarlyStopping("val_loss", patience=run.job["patience"]))
    trainer = lightning.Trainer(
        accelerator="cpu",
        max_epochs=run.job.get("epochs", EPOCHS),
        logger=Recording(run),
        callbacks=callbacks,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
        **run.arguments,
    )
    held_out = DataLoader(Rows(), ROWS)
    trainer.fit(model, loader, held_out, ckpt_path=run.resume_from)
    run.loads_with(loader)


serve(train)
