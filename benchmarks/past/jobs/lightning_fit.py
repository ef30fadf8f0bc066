"""Lightning with its TensorBoard logger, which validates and saves after each epoch."""

import time
from pathlib import Path

import lightning
import torch
from common import Batches, Net, Timers, newest, parse_options
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from torch.utils.data import DataLoader

options = parse_options()
timers = Timers(options)


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = Net(options.ballast)

    def training_step(self, batch, _):
        timers.stepped()
        loss = self.net(**batch)["loss"]
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, _):
        self.log("val_loss", self.net(**batch)["loss"], batch_size=1)

    def on_validation_start(self):
        self.validating_since = time.time()

    def on_validation_epoch_end(self):
        if not self.trainer.sanity_checking:
            timers.note("validation", self.validating_since)

    def configure_optimizers(self):
        return torch.optim.SGD(self.net.layers.parameters(), lr=0.01)


class TimedTrainer(lightning.Trainer):
    def save_checkpoint(self, *arguments, **keywords):
        with timers.timing("checkpoint"):
            super().save_checkpoint(*arguments, **keywords)


trainer = TimedTrainer(
    accelerator="cpu",
    max_epochs=1000,
    logger=TensorBoardLogger(options.out_dir, version=0),
    callbacks=[ModelCheckpoint(save_top_k=-1)],
    enable_progress_bar=False,
)
loaders = (DataLoader(Batches(n), batch_size=None) for n in (options.every, options.batches))
resumed = newest(Path(options.out_dir).rglob("*.ckpt")) if options.resume else None
trainer.fit(Classifier(), *loaders, ckpt_path=resumed)
