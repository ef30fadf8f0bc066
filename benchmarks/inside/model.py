"""Holds what trainmon says of a model against hooks and timers inside the job."""

import math
import statistics
import time
from collections.abc import Iterator
from contextlib import suppress

from benchmarks.inside.timed import Json, Row, running
from trainmon.probes.cpython.memory import Unreadable

_TRIALS = (
    ("fused_optimizer", ("small-batch",), ("small-batch", "fused")),
    ("recomputation", ("dense", "checkpoint", "fused"), ("dense", "fused")),
    ("threads", ("dense", "fused"), ("dense", "fused", "two-threads")),
    ("padding", ("text", "no-mask"), ("text", "no-mask", "by-length")),
)
_A_GAIN = 1.03


def shares() -> Iterator[Row]:
    errors, padding, tokens, exact = [], [], [], 0
    runs = (("vision",), ("text", "fixed"), ("text",))
    for arguments in runs:
        with running(*arguments) as job:
            (report, timers), truth = job.snapshot(), job.latest()
        model = report["model"]
        counts = model["parameters"], model["trainable_parameters"], model["dtype"]
        exact += counts == (truth["parameters"], truth["trainable"], truth["dtype"])
        seen = {f"in {part['name']}": part["share"] for part in model["parts"]}
        timed = (name for name in timers if name.startswith("in ") and name != "in ")
        errors += [seen.get(name, 0.0) - timers[name] / timers["in "] for name in timed]
        if "positions" in timers:
            padding.append(report["batch"]["padding"] - 1 + timers["real"] / timers["positions"])
            tokens.append(report["steps"]["tokens_per_second"] * timers["time"] / timers["real"])
    rms = math.sqrt(statistics.fmean(each**2 for each in errors))
    yield "Parameter counts and dtypes", f"{exact} of {len(runs)} exact", "Exact"
    yield "Shares of top-level modules, from 10 s", f"{100 * rms:.1f} points RMS", "3 points RMS"
    yield "Padding share", f"Within {100 * max(map(abs, padding)):.1f} points", "Within 5 points"
    yield "Tokens a second", f"Within {max(abs(each - 1) for each in tokens):.0%}", ""


def opportunities() -> Iterator[Row]:
    gained = []
    for kind, before, after in _TRIALS:
        with running(*before) as job:
            report, _ = job.snapshot()
        offers = [*report["opportunities"], *report["findings"]]
        # Where the update costs enough, the same advice comes as a finding.
        kinds = (kind, "slow_optimizer") if kind == "fused_optimizer" else (kind,)
        offer = next((each for each in offers if each["kind"] in kinds), None)
        if offer is None:
            yield f"Opportunity `{kind}`", f"Not offered: the verdict is {report['verdict']}", ""
            continue
        gained.append((gain := _rate(*after) / _rate(*before)) >= _A_GAIN)
        yield f"Opportunity `{kind}`", f"{gain:.2f} times, {_predicted(offer)}", ""
    yield "Opportunities that gain when followed", f"{sum(gained)} of {len(gained)}", "90%"


def _predicted(offer: Json) -> str:
    return "predicted {low} to {high}".format(**offer["speedup"])


def _rate(*arguments: str) -> float:
    with running(*arguments) as job:
        time.sleep(0.5)
        before = job.latest()
        time.sleep(4)
        timers = job.since(before)
    # Batches of other lengths do the same work only token for token.
    return float(timers.get("real", timers["steps"]) / timers["time"])


def huge_model() -> Iterator[Row]:
    with running("huge") as job:
        truth, reader, seconds, cpu = job.latest(), job.reader(), 0.0, 0.0
        while not reader.has_a_model:
            began, cpu_before = time.monotonic(), time.thread_time()
            with suppress(Unreadable):
                reader.look()
            seconds, cpu = time.monotonic() - began, time.thread_time() - cpu_before
        reading = reader.reading()
        report, _ = job.snapshot(seconds=3)
    exact = "exactly" if reading and reading.parameters == truth["parameters"] else "wrongly"
    what = f"A model of {truth['modules']:,} modules"
    yield what, f"Read {exact} in {seconds:.2f} s, with {cpu:.2f} s of CPU", "Within 2 s"
    window = report["window"]
    result = f"`{report['verdict']}`, from {window['samples']} samples in {window['seconds']} s"
    yield "Its verdict after 3 s", result, "Not delayed"
