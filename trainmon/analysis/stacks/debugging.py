"""Frames of debugging aids that slow every step while they are on."""

from functools import lru_cache
from typing import Literal

from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.schema.samples import Stack

Aid = Literal["anomaly detection", "a profiler", "a line tracer"]

_RECORDING_A_STACK = (
    Pattern("traceback.py", "format_stack"),
    Pattern("torch/fx/traceback.py", "format_stack"),
)
_PROFILERS = (
    Pattern("torch/profiler/"),
    Pattern("torch/autograd/profiler_util.py"),
    # `record_function` in the same file wraps every optimizer step, profiler or not.
    Pattern(
        "torch/autograd/profiler.py",
        r"_(prepare|start)_trace|_parse_kineto_results|export_chrome_trace|key_averages",
    ),
    Pattern("torch/autograd/profiler.py", r"profile\.__exit__"),
)
_TRACERS = (
    Pattern("bdb.py", "trace_dispatch"),
    Pattern("trace.py", r"(local|global)trace\w*"),
    Pattern("debugpy/", "trace_dispatch|__call__"),
    Pattern("_pydevd_bundle/pydevd_frame.py", "trace_dispatch"),
    Pattern("coverage/pytracer.py"),
    Pattern("memory_profiler.py", r"trace_\w+"),
)


@lru_cache(maxsize=4096)
def aid_in(stack: Stack) -> Aid | None:
    if any_found(_PROFILERS, stack):
        return "a profiler"
    if any_found(_TRACERS, stack):
        return "a line tracer"
    # Anomaly mode records the stack at every operation. Exception logging formats a traceback.
    return "anomaly detection" if any_found(_RECORDING_A_STACK, stack) else None
