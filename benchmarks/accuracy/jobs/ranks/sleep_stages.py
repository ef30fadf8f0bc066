"""Healthy: Lightning starts its own second rank and scores EEG epochs under DDP."""

import lightning as L
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Scorer(L.LightningModule):
    def __init__(self, channels=40):
        super().__init__()
        self.net = nn.Sequential(
            nn.Conv1d(2, channels, 25, stride=3),
            nn.GELU(),
            nn.Conv1d(channels, channels, 9),
            nn.GELU(),
            nn.Conv1d(channels, channels, 9),
            nn.AdaptiveAvgPool1d(1),
            nn.Flatten(),
            nn.Linear(channels, 5),
        )

    def training_step(self, batch, batch_idx):
        eeg, stage = batch
        return nn.functional.cross_entropy(self.net(eeg), stage)

    def on_train_batch_end(self, outputs, batch, batch_idx):
        if batch_idx == 0 and self.trainer.is_global_zero:
            print(f"epoch {self.current_epoch} loss {outputs['loss'].item():.3f}", flush=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-3)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    nights = TensorDataset(torch.randn(6400, 2, 1500), torch.randint(5, (6400,)))
    trainer = L.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_epochs=-1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(Scorer(), DataLoader(nights, batch_size=32, shuffle=True))
