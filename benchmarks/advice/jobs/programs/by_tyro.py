"""Takes its options from nested dataclasses, through tyro."""

from dataclasses import dataclass

import torch
import tyro
from serving import BATCH, EPOCHS, RESUME_AT, STEPS, Rows
from torch.utils.data import DataLoader


@dataclass
class Schedule:
    eval_every: int = 4


@dataclass
class Config:
    schedule: Schedule
    num_workers: int = 0


def main(run, config):
    model = torch.nn.Linear(1, 1)
    loader = DataLoader(Rows(), BATCH, num_workers=config.num_workers)
    step = torch.load(run.resume_from) if run.resume_from else 0
    for epoch in range(step // STEPS, EPOCHS):
        for rows in loader:
            run.trains_on(epoch, rows)
            run.watched(model(rows).sum()).backward()
            step += 1
            if step % config.schedule.eval_every == 0:
                run.paused("validation", step)
        if step == RESUME_AT:
            run.checkpoint = run.folder / "step.pt"
            torch.save(step, run.checkpoint)
    run.loads_with(loader)


main(globals()["run"], tyro.cli(Config))
