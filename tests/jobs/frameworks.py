"""Training through a framework, with accumulation and validation. It prints each batch's time."""

import os
import sys
import time

import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset

BATCH, BATCHES, ACCUMULATED = 4, 42, 4
STREAMS = "stream" in sys.argv


class Items(Dataset):
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return {"x": torch.ones(8), "labels": 0}


class Stream(IterableDataset):
    def __iter__(self):
        return ({"x": torch.ones(8), "labels": 0} for _ in range(BATCH * BATCHES))


class Model(torch.nn.Linear):
    def forward(self, x, labels):
        time.sleep(0.02)
        if self.training:
            os.write(OUTPUT, f"{time.monotonic()}\n".encode())
        return {"loss": super().forward(x).mean()}


def lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def training_step(self, batch):
            return self.model(**batch)["loss"]

        def validation_step(self, batch):
            self.model(**batch)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    trainer = lightning.Trainer(max_epochs=-1, accumulate_grad_batches=ACCUMULATED, logger=False)
    trainer.fit(Module(), DataLoader(training, BATCH, num_workers=1), DataLoader(validation, 16))


def transformers():
    from transformers import Trainer, TrainingArguments

    arguments = TrainingArguments(
        "out",
        max_steps=5000,
        per_device_train_batch_size=BATCH,
        per_device_eval_batch_size=16,
        gradient_accumulation_steps=ACCUMULATED,
        dataloader_num_workers=1,
        eval_strategy="epoch",
        save_strategy="no",
        report_to=[],
    )
    Trainer(model, arguments, train_dataset=training, eval_dataset=validation).train()


def accelerate():
    from accelerate import Accelerator

    accelerator = Accelerator(gradient_accumulation_steps=ACCUMULATED)
    loader = DataLoader(training, BATCH, shuffle=not STREAMS, num_workers=1)
    net, optimizer, loader, checks = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters()), loader, DataLoader(validation, 16)
    )
    while True:
        net.train()
        for batch in loader:
            with accelerator.accumulate(net):
                accelerator.backward(net(**batch)["loss"])
                optimizer.step()
                optimizer.zero_grad()
        net.eval()
        for batch in checks:
            net(**batch)


if __name__ == "__main__":
    OUTPUT = os.dup(1)
    os.dup2(2, 1)  # The frameworks print too.
    torch.set_num_threads(1)
    model = Model(8, 1)
    training, validation = Stream() if STREAMS else Items(BATCH * BATCHES), Items(200)
    globals()[sys.argv[1]]()
