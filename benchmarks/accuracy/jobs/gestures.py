"""A recurrent gesture model that still runs under the profiler, tracing cycle after cycle."""

import contextlib
import sys

import torch
from torch import nn, profiler
from torch.utils.data import DataLoader, TensorDataset


class Recogniser(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(48, 256)
        self.out = nn.Linear(256, 20)

    def forward(self, strokes):
        hidden = None
        for point in strokes.unbind(1):
            hidden = self.cell(point, hidden)
        return self.out(hidden)


def train(profile):
    torch.set_num_threads(1)
    strokes = TensorDataset(torch.rand(19_200, 24, 48), torch.randint(20, (19_200,)))
    loader = DataLoader(strokes, batch_size=96)
    model = Recogniser()
    optimizer = torch.optim.Adam(model.parameters())
    tracer = profiler.profile(
        schedule=profiler.schedule(wait=0, warmup=1, active=5),
        on_trace_ready=lambda trace: trace.export_chrome_trace("trace.json"),
        record_shapes=True,
        profile_memory=True,
    )
    with tracer if profile else contextlib.nullcontext():
        while True:
            for x, y in loader:
                loss = nn.functional.cross_entropy(model(x), y)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                if profile:
                    tracer.step()


if __name__ == "__main__":
    train(profile="--fixed" not in sys.argv)
