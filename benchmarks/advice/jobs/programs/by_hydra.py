"""Takes its options from Hydra."""

import hydra
import torch
from serving import BATCH, EPOCHS, RESUME_AT, STEPS, Rows
from torch.utils.data import DataLoader


@hydra.main(".", "config", version_base=None)
def main(cfg):
    fit(globals()["run"], cfg.trainer, cfg)


def fit(run, schedule, cfg):
    model = torch.nn.Linear(1, 1)
    loader = DataLoader(Rows(), BATCH, num_workers=cfg.data.workers)
    step = torch.load(run.resume_from) if run.resume_from else 0
    for epoch in range(step // STEPS, EPOCHS):
        for rows in loader:
            run.trains_on(epoch, rows)
            run.watched(model(rows).sum()).backward()
            step += 1
            if step % schedule.eval_every == 0:
                run.paused("validation", step)
        if step == RESUME_AT:
            run.checkpoint = run.folder / "step.pt"
            torch.save(step, run.checkpoint)
    run.loads_with(loader)


main()
