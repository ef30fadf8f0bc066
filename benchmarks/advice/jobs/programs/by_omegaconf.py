"""Takes its options from a file and the command line, through OmegaConf."""

from pathlib import Path

import torch
from omegaconf import OmegaConf
from serving import BATCH, EPOCHS, RESUME_AT, STEPS, Rows
from torch.utils.data import DataLoader


def main(run, cfg):
    model = torch.nn.Linear(1, 1)
    loader = DataLoader(Rows(), BATCH, num_workers=cfg.data.workers)
    step = torch.load(run.resume_from) if run.resume_from else 0
    for epoch in range(step // STEPS, EPOCHS):
        for rows in loader:
            run.trains_on(epoch, rows)
            run.watched(model(rows).sum()).backward()
            step += 1
            if step % cfg.trainer.eval_every == 0:
                run.paused("validation", step)
        if step == RESUME_AT:
            run.checkpoint = run.folder / "step.pt"
            torch.save(step, run.checkpoint)
    run.loads_with(loader)


config = OmegaConf.load(Path(__file__).with_name("config.yaml"))
OmegaConf.set_struct(config, True)
main(globals()["run"], OmegaConf.merge(config, OmegaConf.from_cli()))
