"""Starts a program of `programs/` with the arguments on its command line."""

import runpy
import sys
from pathlib import Path

import hydra  # noqa: F401  Each of these would be imported anew in every fork.
import tyro  # noqa: F401
from serving import serve
from transformers import HfArgumentParser  # noqa: F401


def train(run):
    words = []
    for name, value in run.arguments.items():
        words += [name, str(value)] if name.startswith("--") else [f"{name}={value}"]
    program = str(Path(__file__).with_name("programs") / run.job["program"])
    sys.argv = [program, *words]
    runpy.run_path(program, {"run": run}, "__main__")


serve(train)
