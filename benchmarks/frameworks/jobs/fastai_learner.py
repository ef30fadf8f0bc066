"""fastai, saving after each short epoch, or loading slowly without workers."""

import time

import torch
from fastai.basics import SGD, Callback, CrossEntropyLossFlat, DataLoaders, Learner
from fastai.callback.all import SaveModelCallback
from harness import next_request, note_step
from torch import nn


class Rows:
    def __init__(self, count, delay):
        self.rows, self.delay = torch.rand(count, 256), delay

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        if self.delay:
            time.sleep(self.delay)  # The fault.
        return self.rows[index], index % 10


class Steps(Callback):
    def after_step(self):
        note_step()


request = next_request()
model = nn.Sequential(nn.Linear(256, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.Linear(2048, 10))
if request.fault == "saving":
    model.register_buffer("table", torch.zeros(40_000_000))
    rows, loading = Rows(160, 0), {}
    saving = [SaveModelCallback(**{"every_epoch": 1} | request.settings)]
else:
    rows, loading, saving = Rows(8000, 0.002), request.settings, []
loaders = DataLoaders.from_dsets(rows, Rows(16, 0), bs=16, **{"num_workers": 0} | loading)
learn = Learner(loaders, model, loss_func=CrossEntropyLossFlat(), opt_func=SGD, cbs=Steps())
learn.fit_one_cycle(900, 0.001, cbs=saving, start_epoch=2 if request.resumes else 0)
