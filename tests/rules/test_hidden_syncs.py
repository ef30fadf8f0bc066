"""Waits for the GPU within torch, whose frames come from the real one, and within a data set."""

import os
import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn.utils import rnn
from torch.overrides import TorchFunctionMode

from tests.support import ticks as t
from tests.support.ticks import gpu, job, report_of
from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.source.syntax import read_syntax
from trainmon.schema.samples import Frame
from trainmon.schema.tick import SourceLine


class Caught(TorchFunctionMode):
    """Keeps torch's frames at the last call of one operation."""

    def __init__(self, operation):
        super().__init__()
        self.operation, self.frames = operation, ()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ == self.operation:
            frames, frame = [], sys._getframe(1)
            while origin_of(frame.f_code.co_filename) == "torch":
                frames.insert(
                    0, Frame(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)
                )
                frame = frame.f_back
            self.frames = tuple(frames) or self.frames
        return function(*args, **kwargs or {})


def weights():
    parameter = nn.Parameter(torch.ones(2, 2))
    parameter.grad = torch.ones(2, 2)
    return [parameter]


def normal():
    return torch.distributions.Normal(torch.zeros(2), torch.ones(2))


def clip():
    nn.utils.clip_grad_norm_(weights(), 1.0, error_if_nonfinite=True)


def pack():
    return rnn.pack_padded_sequence(torch.ones(3, 2, 1), [2, 3], enforce_sorted=False)


def encode():
    layer = nn.TransformerEncoderLayer(2, 1, 2, batch_first=True)
    nn.TransformerEncoder(layer, 1, enable_nested_tensor=False)(
        torch.ones(1, 3, 2), torch.zeros(3, 3)
    )


def report_on(call, operation):
    with Caught(operation) as caught:
        call()
    assert caught.frames
    waiting = t.FORWARD + caught.frames
    reader = SourceReader(SimpleNamespace(pid=os.getpid(), started=now()))
    lines = reader.describe([caught.frames[-1:]])
    while reader.stuck:
        lines = reader.describe([caught.frames[-1:]])
    shares = {waiting: 0.6, t.FORWARD: 0.3, t.BACKWARD: 0.1}
    return report_of(job(shares, gpus=(gpu(0.7),), lines=(*t.LINES, *lines)))


@pytest.mark.parametrize(
    ("call", "operation", "advice"),
    [
        (normal, "__bool__", "validate_args=False"),
        (lambda: normal().log_prob(torch.zeros(2)), "__bool__", "validate_args=False"),
        (lambda: normal().sample(), "normal", "rsample()"),
        (clip, "__bool__", "error_if_nonfinite"),
        (pack, "to", "enforce_sorted=True"),
        (lambda: rnn.pad_packed_sequence(pack()), "cpu", "enforce_sorted=True"),
        (encode, "__bool__", "is_causal"),
        (lambda: torch.optim.Adafactor(weights()).step(), "item", "torch itself waits"),
    ],
)
def test_a_sync_within_torch_is_seen_and_its_remedy_has_a_price(call, operation, advice):
    first = report_on(call, operation).findings[0]
    assert (first.kind, str(first.location)) == ("sync_point", "net.py:5")
    assert advice in first.actions[0].text
    assert first.actions[0].price


@pytest.mark.parametrize(
    ("call", "operation"),
    [
        (clip, "linalg_vector_norm"),
        (clip, "to"),
        (pack, "_pack_padded_sequence"),
        (lambda: torch.optim.Adam(weights()).step(), "item"),
    ],
)
def test_launches_beside_it_and_reads_of_the_hosts_tensors_are_none(call, operation):
    assert "sync" not in report_on(call, operation).phases


def in_a_data_set(text, shares, load, **options):
    tag, call = read_syntax(text).operations[1]
    lines = (*t.LINES, SourceLine("/work/data.py", 7, text, tag, call))
    return report_of(job(shares, gpus=(gpu(load),), lines=lines, **options))


LOADING = {t.LOADING: 0.6, t.FORWARD: 0.3, t.BACKWARD: 0.1}


@pytest.mark.parametrize("text", ["y = labels[i].item()", "x = rows[i].cuda()", "x = f(x).cpu()"])
def test_a_wait_for_the_gpu_in_a_data_set_is_a_sync(text):
    report = in_a_data_set(text, LOADING, 0.7)
    first = report.findings[0]
    assert (first.kind, str(first.location)) == ("sync_point", "data.py:7")
    assert "data" not in report.phases
    assert "on the host" in first.advice[0]
    assert in_a_data_set(text, LOADING, 0.98).verdict == "healthy"


@pytest.mark.parametrize(
    ("text", "shares", "load", "gil"),
    [
        ("x = read(path).cuda()", LOADING, 0.3, None),
        ("x = read(path).cuda()", {t.LOADING: 0.4, t.SYNC: 0.5, t.BACKWARD: 0.1}, 0.6, None),
        ("x = resize(x, int(size))", LOADING, 0.7, None),
        ("x = rows[i].tolist()", LOADING, 0.7, {t.LOADING: 0.6}),
    ],
    ids=["longer than the GPU works", "beside a real wait", "names no device", "holds the GIL"],
)
def test_a_data_sets_own_work_stays_loading(text, shares, load, gil):
    assert in_a_data_set(text, shares, load, gil=gil).verdict == "loader_in_main"
