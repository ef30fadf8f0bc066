"""A loop of the user's, under Accelerate."""

import torch
from accelerate import Accelerator
from serving import BATCH, Rows, serve
from torch.utils.data import DataLoader


def train(run):
    accelerator = Accelerator(cpu=True, **run.take("mixed_precision"))
    layer = torch.nn.Linear(1, 1)
    layer.register_forward_hook(lambda _, __, result: run.facts.update(dtype=str(result.dtype)))
    optimizer = torch.optim.AdamW(layer.parameters(), **run.take("fused", "foreach"))
    loader = DataLoader(Rows(), BATCH, **run.arguments)
    model, optimizer, loader = accelerator.prepare(torch.nn.Sequential(layer), optimizer, loader)
    if run.resume_from:
        saved = torch.load(path := f"{run.resume_from}/optimizer.bin")
        run.into_groups(saved)
        torch.save(saved, path)
        accelerator.load_state(run.resume_from)
    for epoch in range(1 if run.resume_from else 0, 3):
        for rows in loader:
            run.trains_on(epoch, rows)
            optimizer.zero_grad()
            accelerator.backward(run.watched(model(rows).sum()))
            optimizer.step()
        if epoch == 0:
            run.checkpoint = accelerator.save_state(run.folder / "state")
    run.loads_with(loader.base_dataloader)
    run.updates_with(optimizer)


serve(train)
