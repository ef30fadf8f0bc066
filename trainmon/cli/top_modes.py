"""`top` without a screen: one round, an exporter, or a collector for another trainmon."""

import contextlib
import os
import signal
import sys
import threading
import time

import msgspec

from trainmon.cli.collect import Line
from trainmon.cli.output import deliver, say
from trainmon.cli.place import Place
from trainmon.cli.signals import StopSignals
from trainmon.cli.top import open_survey
from trainmon.render import formats
from trainmon.render.top import NO_JOBS, top_text
from trainmon.schema.top import Top
from trainmon.survey.local import LocalSurvey
from trainmon.units import counted

_STANDARD_OUTPUT = 1
_INCOMPLETE = 2


def print_one_round(place: Place, format: str) -> None:
    """Exits with 2 if another host or a Slurm job could not be read."""
    survey, top, has_told = open_survey(place), Top(jobs=[]), False
    signals = StopSignals(survey.stop)
    for top in survey:
        if top.complete:
            survey.stop()
        elif top.jobs and not has_told:
            has_told = True
            say(f"Looking at {counted(len(top.jobs), 'job')} in turn; Ctrl-C reports early.")
    if format == "json":
        deliver(formats.as_json(top), "json", None, signals.came)
    elif top.jobs:
        deliver(top_text(top, place.is_elsewhere), "txt", None, signals.came)
    elif top.complete:
        say(NO_JOBS)
    for problem in top.problems:
        say(f"trainmon: {problem}")
    if survey.has_failed:
        sys.exit(_INCOMPLETE)


def export(place: Place, address: str, port: int) -> None:
    from trainmon.cli.metrics import serve
    from trainmon.render.top_metrics import TopMetrics

    metrics = TopMetrics()
    url, survey = serve(address, port, metrics), open_survey(place)
    StopSignals(survey.stop)
    say(f"Metrics are at {url}")
    told: list[str] = []
    for top in survey:
        metrics.add(top, time.monotonic())
        for problem in top.problems:
            if problem not in told:
                say(f"trainmon: {problem}")
        told = top.problems


def send(cores: float | None, slurm_job: str | None) -> None:
    """Writes each table as a line, and ends when the other trainmon does."""
    sys.dont_write_bytecode = True  # As root, it would leave root's files among the user's.
    line, survey = Line(), LocalSurvey(cores, slurm_job)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda *_: line.closed.set())

    def stop_with_the_line() -> None:
        line.closed.wait()
        survey.stop()

    threading.Thread(target=stop_with_the_line, daemon=True).start()
    with contextlib.suppress(OSError), open(os.dup(_STANDARD_OUTPUT), "wb") as output:
        for top in survey:
            output.write(msgspec.json.encode(top) + b"\n")
            output.flush()
