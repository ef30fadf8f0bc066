"""A Lightning ECG classifier with a very short val_check_interval."""

import sys

import lightning as L
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def beats(count):
    return TensorDataset(torch.randn(count, 2, 512), torch.randint(5, (count,)))


class Arrhythmia(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Conv1d(2, 64, 7),
            nn.ReLU(),
            nn.Conv1d(64, 96, 7),
            nn.AdaptiveAvgPool1d(1),
            nn.Flatten(),
            nn.Linear(96, 5),
        )

    def training_step(self, batch, batch_idx):
        signal, rhythm = batch
        loss = F.cross_entropy(self.net(signal), rhythm)
        self.log("train_loss", loss)
        return loss

    def validation_step(self, batch, batch_idx):
        signal, rhythm = batch
        self.log("val_acc", (self.net(signal).argmax(1) == rhythm).float().mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())

    def train_dataloader(self):
        return DataLoader(beats(24_000), batch_size=24, shuffle=True)

    def val_dataloader(self):
        return DataLoader(beats(480), batch_size=32)


if __name__ == "__main__":
    torch.set_num_threads(1)
    L.Trainer(
        max_epochs=-1,
        val_check_interval=1.0 if "--fixed" in sys.argv else 20,
        num_sanity_val_steps=0,
        enable_checkpointing=False,
        logger=L.pytorch.loggers.CSVLogger("logs"),
    ).fit(Arrhythmia())
