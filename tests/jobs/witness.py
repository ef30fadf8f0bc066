"""Trains reproducibly, and prints each loss exactly and each signal that it gets.

With a number it takes that many steps at once. Otherwise it goes on until its input ends.
"""

import itertools
import select
import signal
import sys

import torch

for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGCHLD}:
    signal.signal(number, lambda number, _: print("signal", number, flush=True))
torch.manual_seed(0)
torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(64, 512), torch.nn.Dropout(), torch.nn.Linear(512, 1))
optimizer = torch.optim.Adam(model.parameters())
loader = torch.utils.data.DataLoader(torch.randn(500_000, 64), 32, shuffle=True, num_workers=1)
for batch in itertools.islice(loader, int(sys.argv[1]) if sys.argv[1:] else None):
    loss = (model(batch) - batch[:, :1]).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item().hex(), flush=True)
    if not sys.argv[1:] and select.select([sys.stdin], [], [], 0.05)[0]:
        break
