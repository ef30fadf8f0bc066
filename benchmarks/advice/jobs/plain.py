"""A loop in plain torch."""

import torch
from serving import BATCH, DATA_SETS, serve
from torch.utils.data import DataLoader


class Model(torch.nn.Linear):
    is_compiled = False

    def forward(self, rows):
        self.is_compiled = torch.compiler.is_compiling()
        return super().forward(rows)


def loader_of(data, num_workers=0, prefetch_factor=None, timeout=0, **others):
    loader = DataLoader(
        data,
        BATCH,
        num_workers=num_workers,
        prefetch_factor=prefetch_factor,
        timeout=timeout,
        persistent_workers=others.pop("persistent_workers", False),
        pin_memory=others.pop("pin_memory", False),
        in_order=others.pop("in_order", True),
    )
    assert not others, f"{others} are no arguments of this loader"
    return loader


def train(run):
    model, first = Model(1, 1), 0
    optimizer = torch.optim.AdamW(model.parameters(), **run.take("fused", "foreach"))
    scaler = torch.amp.GradScaler("cpu", enabled=run.job.get("scaler", False))
    if run.arguments.pop("torch.compile", False):
        model.compile()
    if run.resume_from:
        saved = torch.load(run.resume_from)
        run.into_groups(saved["optimizer"])
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        first = 1
    loader = loader_of(DATA_SETS[run.job.get("data", "rows")](), **run.arguments)
    for epoch in range(first, 3):
        for rows in loader:
            run.trains_on(epoch, rows)
            optimizer.zero_grad()
            scaler.scale(run.watched(model(rows).sum())).backward()
            scaler.step(optimizer)
            scaler.update()
        if epoch == 0:
            run.checkpoint = run.folder / "saved.pt"
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
            torch.save(state, run.checkpoint)
    run.loads_with(loader)
    run.updates_with(optimizer)
    run.facts["compiled"] = model.is_compiled


serve(train)
