"""A job's options: one line of JSON on standard input, so that a twin can import ahead of time."""

import json
from types import SimpleNamespace

import torch


def read_options():
    print("Waiting for options", flush=True)
    options = SimpleNamespace(**json.loads(input()))
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    return options
