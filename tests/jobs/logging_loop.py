"""Validates and saves three times before it is ready, and keeps a log in lines."""

import itertools
import logging
import time
from argparse import Namespace
from pathlib import Path

import torch

args = Namespace(save_dir=Path("results") / "first")
args.save_dir.mkdir(parents=True)
logging.basicConfig(filename="train.log", format="%(asctime)s %(message)s", level="INFO")
torch.set_num_threads(1)
model = torch.nn.Linear(64, 64)
optimizer = torch.optim.SGD(model.parameters(), lr=0.125)
for step in itertools.count(1):
    model(torch.randn(64, 64)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    time.sleep(0.005)
    logging.info("step %d loss 0.25 lr 0.125 token hunter2", step)
    if step in (40, 80, 120):
        time.sleep(0.4)
        logging.info("step %d val loss 0.75", step)
        torch.save(model.state_dict(), args.save_dir / f"{step}.pt")
    if step == 160:
        print("ready", flush=True)
