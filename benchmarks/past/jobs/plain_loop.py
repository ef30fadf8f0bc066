"""A plain loop that logs to TensorBoard, or in lines."""

import itertools
import logging
from pathlib import Path

import torch
from common import Batches, Net, Timers, newest, parse_options
from torch.utils.tensorboard import SummaryWriter


def validate(model, data):
    with torch.no_grad():
        return sum(model(**data[index])["loss"].item() for index in range(len(data))) / len(data)


def main():
    args = parse_options()
    out_dir, timers, model, first = Path(args.out_dir), Timers(args), Net(args.ballast), 0
    out_dir.mkdir(exist_ok=True)
    optimizer = torch.optim.SGD(model.layers.parameters(), lr=0.01)
    if args.resume:
        first = torch.load(newest(out_dir.glob("*.pt")))["step"]
    logging.basicConfig(
        filename=out_dir / "log.txt", format="%(asctime)s %(message)s", level="INFO"
    )
    writer = None if args.text else SummaryWriter(out_dir)
    training, held_out = Batches(1), Batches(args.batches)
    for step in itertools.count(first + 1):
        timers.stepped()
        loss = model(**training[0])["loss"]
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            if writer:
                writer.add_scalar("Loss/train", loss.item(), step)
                writer.add_scalar("lr", optimizer.param_groups[0]["lr"], step)
            else:
                logging.info("step %d: loss %.4f, lr %g", step, loss.item(), 0.01)
        if args.batches and step % args.every == 0:
            with timers.timing("validation"):
                result = validate(model, held_out)
            if writer:
                writer.add_scalar("Loss/val", result, step)
            else:
                logging.info("step %d: val loss %.4f", step, result)
            with timers.timing("checkpoint"):
                torch.save({"model": model.state_dict(), "step": step}, out_dir / f"{step}.pt")


main()
