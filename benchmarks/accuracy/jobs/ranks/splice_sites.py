"""Healthy: Accelerate trains a dilated network that marks splice sites in DNA."""

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class SpliceNet(nn.Module):
    def __init__(self, width=48):
        super().__init__()
        self.bases = nn.Embedding(4, width)
        self.convs = nn.ModuleList(
            nn.Conv1d(width, width, 11, padding=5 * d, dilation=d) for d in (1, 2, 4, 8)
        )
        self.classifier = nn.Conv1d(width, 3, 1)

    def forward(self, dna):
        x = self.bases(dna).transpose(1, 2)
        for conv in self.convs:
            x = x + conv(x).relu()
        return self.classifier(x)


def training_function():
    accelerator = Accelerator(cpu=True)
    torch.set_num_threads(1)
    set_seed(42)
    genes = TensorDataset(torch.randint(4, (6400, 240)), torch.randint(3, (6400, 240)))
    model = SpliceNet()
    model, optimizer, train_dataloader = accelerator.prepare(
        model,
        torch.optim.AdamW(model.parameters(), lr=1e-3),
        DataLoader(genes, batch_size=16, shuffle=True),
    )
    for epoch in range(10**6):
        for step, (dna, sites) in enumerate(train_dataloader):
            loss = nn.functional.cross_entropy(model(dna), sites)
            accelerator.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
            if step == 0:
                accelerator.print(f"epoch {epoch}: {loss.item():.4f}", flush=True)


if __name__ == "__main__":
    training_function()
