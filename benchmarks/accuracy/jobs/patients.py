"""A Lightning model of patient visits, whose data set searches a whole table for each item."""

import sys

import lightning as L
import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

PATIENTS, VISITS = 25_600, 32


class Visits(Dataset):
    def __init__(self, indexed):
        ids = np.repeat(np.arange(PATIENTS), VISITS)
        self.table = pd.DataFrame({"patient": ids, "code": ids * 7 % 900})
        self.by_patient = self.table["code"].to_numpy().reshape(-1, VISITS) if indexed else None

    def __len__(self):
        return PATIENTS

    def __getitem__(self, patient):
        if self.by_patient is not None:
            codes = self.by_patient[patient]
        else:
            codes = self.table[self.table["patient"] == patient]["code"].to_numpy()
        return torch.tensor(codes), patient % 2


class Readmission(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Sequential(nn.Embedding(900, 192), nn.Linear(192, 768), nn.ReLU())
        self.head = nn.Linear(768, 2)

    def training_step(self, batch, batch_idx):
        codes, readmitted = batch
        return nn.functional.cross_entropy(self.head(self.encoder(codes).mean(1)), readmitted)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


if __name__ == "__main__":
    torch.set_num_threads(1)
    loader = DataLoader(Visits("--fixed" in sys.argv), batch_size=64, shuffle=True, num_workers=1)
    trainer = L.Trainer(max_epochs=-1, logger=False, enable_checkpointing=False)
    trainer.fit(Readmission(), loader)
