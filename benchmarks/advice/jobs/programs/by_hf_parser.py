"""Takes its options from two dataclasses, through HfArgumentParser."""

from dataclasses import dataclass

import torch
from serving import BATCH, EPOCHS, RESUME_AT, STEPS, Rows
from torch.utils.data import DataLoader
from transformers import HfArgumentParser


@dataclass
class Schedule:
    eval_every: int = 4


@dataclass
class Data:
    num_workers: int = 0


def main(run, schedule, data):
    model = torch.nn.Linear(1, 1)
    loader = DataLoader(Rows(), BATCH, num_workers=data.num_workers)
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


main(globals()["run"], *HfArgumentParser((Schedule, Data)).parse_args_into_dataclasses())
