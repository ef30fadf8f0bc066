"""A trainer and what may stand above or beneath one. The arguments are roles, outermost first."""

import multiprocessing
import os
import subprocess
import sys
import time


def announce(role):
    print(role, os.getpid(), flush=True)


def start(*roles, **options):
    subprocess.run([sys.executable, __file__, *roles], check=False, **options)


def train(between_steps=lambda: None):
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Linear(256, 256)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    for step in range(10**9):
        model(torch.ones(256, 256)).mean().backward()
        optimizer.step()
        if not step:
            announce("trainer")
        between_steps()


def predict(line=None):
    import torch

    torch.set_num_threads(1)
    model = torch.nn.Linear(256, 256)
    announce("helper")
    while True:
        began = time.monotonic()
        while time.monotonic() - began < 0.5:
            model(torch.ones(256, 256))
        if line:
            line.send(line.recv())


def main(role, *rest):
    forking = multiprocessing.get_context("fork")
    if role == "train":
        train()
    elif role == "predict":
        predict()
    elif role == "torch":
        import torch

        main(*rest)
    elif role == "late":
        announce("waiting")
        input()
        main(*rest)
    elif role == "run":
        start(*rest)
    elif role == "twice":
        start(*rest)
        start(*rest)
    elif role == "then":
        start(*rest)
        train()
    elif role == "fork":
        forking.Process(target=main, args=rest).start()
    elif role == "evaluates":
        train(lambda: start("predict"))
    elif role == "environment":
        import torch  # noqa: F401

        ours, theirs = forking.Pipe()
        forking.Process(target=predict, args=(theirs,), daemon=True).start()
        train(lambda: (ours.send(0), ours.recv()))


main(*sys.argv[1:])
