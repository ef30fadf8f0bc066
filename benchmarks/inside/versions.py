"""Checks counts, shapes, dtypes and switches on each torch and Python that is at hand."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.accuracy.environments import FOLDER
from benchmarks.inside.timed import Row, read, running

# No two switches are on in just the same runs.
_RUNS = (
    ("vision", "benchmark", "tf32"),
    ("text", "fixed", "deterministic", "autocast", "tf32"),
    ("dense", "checkpoint", "two-threads"),
)


def rows(pythons: list[str]) -> Iterator[Row]:
    for python in pythons or [sys.executable, *map(str, sorted(FOLDER.glob("*/bin/python")))]:
        checked = [differences(Path(python), *arguments) for arguments in _RUNS]
        wrong = "; ".join(each for _, found in checked for each in found)
        yield f"Counts, shapes, dtypes and settings, {checked[0][0]}", wrong or "Exact", "Exact"


def differences(python: Path, *arguments: str) -> tuple[str, list[str]]:
    with running(*arguments, python=python) as job:
        truth, seen = job.latest(), read(job.reader(), 40)
    settings, inputs = seen.settings, [[t.name, list(t.shape), t.dtype] for t in seen.inputs]
    pairs = {
        "parameters": (seen.parameters, truth["parameters"]),
        "trainable": (seen.trainable_parameters, truth["trainable"]),
        "dtype": (seen.dtype, truth["dtype"]),
        "device": (seen.device, "cpu"),
        "inputs": (inputs, truth["inputs"]),
        "padding read": (bool(seen.tokens and seen.tokens.padding), "text" in arguments),
        "precision": (settings.precision, "mixed" if "autocast" in arguments else "float32"),
        "optimizer": (settings.optimizer, "AdamW"),
        "checkpointing": (settings.activation_checkpointing, "checkpoint" in arguments),
        "threads": (settings.threads, 2 if "two-threads" in arguments else 1),
        "tf32": (settings.tf32, "tf32" in arguments),
        "benchmark": (settings.cudnn_benchmark, "benchmark" in arguments),
        "deterministic": (settings.deterministic, "deterministic" in arguments),
    }
    wrong = [f"{name} {got}, not {right}" for name, (got, right) in pairs.items() if got != right]
    return f"torch {truth['torch']} on Python {truth['python']}", wrong
