"""Takes its options from argparse."""

import argparse

import torch
from serving import BATCH, EPOCHS, RESUME_AT, STEPS, Rows
from torch.utils.data import DataLoader


def main(run, args):
    model = torch.nn.Linear(1, 1)
    loader = DataLoader(Rows(), BATCH, num_workers=args.workers)
    step = torch.load(run.resume_from) if run.resume_from else 0
    for epoch in range(step // STEPS, EPOCHS):
        for rows in loader:
            run.trains_on(epoch, rows)
            run.watched(model(rows).sum()).backward()
            step += 1
            if step % args.every == 0:
                run.paused("validation", step)
        if step == RESUME_AT:
            run.checkpoint = run.folder / "step.pt"
            torch.save(step, run.checkpoint)
    run.loads_with(loader)


parser = argparse.ArgumentParser()
parser.add_argument("--eval-every", dest="every", type=int, default=4)
parser.add_argument("-j", "--workers", type=int, default=0)
main(globals()["run"], parser.parse_args())
