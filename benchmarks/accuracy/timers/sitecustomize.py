"""Starts the timers in a benchmark job. It runs on every Python that trainmon can watch."""

import json
import os
import sys


def _run(path, filename):
    namespace = {"__name__": "timers"}
    with open(path) as file:
        exec(compile(file.read(), filename, "exec"), namespace)
    return namespace


# Python runs one sitecustomize only, and this one hides the demo's.
_run(os.environ["ACCURACY_ADMIT"], "<admit>")

_timers = _run(os.path.join(os.path.dirname(__file__), "phase_timers.py"), "<timers>")

if _driver := os.environ.get("ACCURACY_DRIVER"):
    sys.meta_path.insert(0, _timers["AfterImport"]("torch", lambda _: _run(_driver, "<driver>")))

if _settings := os.environ.get("ACCURACY_TIMERS"):
    # Of a job with one rank, the children are not timed.
    if json.loads(_settings).get("rank") is None:
        del os.environ["ACCURACY_TIMERS"]
    _timers["start"](**json.loads(_settings))
