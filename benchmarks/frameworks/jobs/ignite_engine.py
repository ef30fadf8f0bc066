"""Ignite, with a handler that evaluates too often."""

import argparse
from pathlib import Path

import torch
from harness import next_request
from ignite.engine import Events, create_supervised_evaluator, create_supervised_trainer
from ignite.handlers import Checkpoint
from ignite.metrics import Accuracy
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

request = next_request()
parser = argparse.ArgumentParser()
parser.add_argument("--score-every", type=int, default=20)
args = parser.parse_args(request.flags)

model = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.Linear(1024, 10))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
data = TensorDataset(torch.rand(6400, 256), torch.randint(10, (6400,)))
trainer = create_supervised_trainer(model, optimizer, nn.CrossEntropyLoss())
evaluator = create_supervised_evaluator(model, {"accuracy": Accuracy()})


@trainer.on(Events.ITERATION_COMPLETED(every=args.score_every))
def score():
    evaluator.run(DataLoader(data, 64))  # The fault.


state = {"trainer": trainer, "model": model}
if request.resumes:
    Checkpoint.load_objects(state, str(min(Path("out").glob("*.pt"))))
trainer.add_event_handler(Events.EPOCH_COMPLETED, Checkpoint(state, f"out{'2' * request.resumes}"))
trainer.run(DataLoader(data, 64), max_epochs=500)
