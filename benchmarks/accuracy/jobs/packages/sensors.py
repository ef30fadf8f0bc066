"""Lightning: a classifier of sensor traces, logged to TensorBoard."""

import lightning
import torch
import torch.nn.functional as F
from lightning.pytorch.loggers import TensorBoardLogger
from options import read_options
from torch import nn
from torch.utils import tensorboard  # noqa: F401 (ahead of the options, as it is slow)
from torch.utils.data import DataLoader, TensorDataset

options = read_options()


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        layers = [nn.Conv1d(3, 96, 5)]
        for _ in range(4):
            layers += [nn.ReLU(), nn.Conv1d(96, 96, 5)]
        self.net = nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(96, 6))

    def training_step(self, batch, index):
        loss = F.cross_entropy(self.net(batch[0]), batch[1])
        self.log("loss", loss, prog_bar=True)
        return loss

    def validation_step(self, batch, index):
        self.log("val_loss", F.cross_entropy(self.net(batch[0]), batch[1]))

    def on_train_batch_end(self, outputs, batch, index):
        if self.global_step % options.histogram_steps == 0:
            for name, weights in self.named_parameters():
                self.logger.experiment.add_histogram(name, weights, self.global_step)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), fused=options.fused, foreach=options.foreach)


def traces(batches):
    count = batches * 16
    data = TensorDataset(torch.randn(count, 3, 128), torch.randint(6, (count,)))
    return DataLoader(data, batch_size=16)


trainer = lightning.Trainer(
    accelerator="cpu",
    max_epochs=100,
    logger=TensorBoardLogger("logs"),
    enable_checkpointing=False,
    num_sanity_val_steps=0,
    log_every_n_steps=options.log_every_n_steps,
    check_val_every_n_epoch=options.check_val_every_n_epoch,
    val_check_interval=options.val_check_interval,
)
trainer.fit(Classifier(), traces(2000), traces(options.validation_batches))
