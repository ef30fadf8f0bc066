"""A transformer under Lightning in 16-bit precision, and so with a GradScaler."""

import tempfile

import lightning
import torch
from networks import transformer
from sizing import shrunk
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

NOTES = 128


class Composer(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = transformer(shrunk(1024), 12, NOTES)

    def training_step(self, batch, _index):
        (notes,) = batch
        loss = functional.cross_entropy(self.network(notes).flatten(0, 1), notes.flatten())
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-4)


scores = TensorDataset(torch.randint(NOTES, (1, shrunk(512))).expand(10**6, -1))
trainer = lightning.Trainer(
    devices=1, precision="16-mixed", max_epochs=100, default_root_dir=tempfile.mkdtemp()
)
trainer.fit(Composer(), DataLoader(scores, batch_size=32))
