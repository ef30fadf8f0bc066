"""Replays real programs and frameworks that ran on the simulated CUDA device."""

from functools import cache
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from benchmarks.accuracy.cards.runs import card_runs, name_of, path_of
from benchmarks.accuracy.cards.score import CardScore, score
from benchmarks.accuracy.cards.tables import results
from benchmarks.accuracy.public import storage
from trainmon.render.formats import render
from trainmon.schema.redaction import without_source
from trainmon.schema.round import ticks_in

RUNS = {name_of(run): run for run in card_runs()}


@cache
def score_of(name):
    return score(RUNS[name])


@pytest.mark.parametrize("name", RUNS)
def test_the_truth_supports_the_verdict_and_the_idle_time(name):
    scored = score_of(name)
    assert scored.supported == "right", scored.report.summary
    assert scored.idle == "right"
    assert all(render(scored.report, format) for format in ("text", "html", "json"))


@pytest.mark.parametrize("name", RUNS)
def test_a_capture_holds_no_source_and_no_frame_of_the_timers(name):
    capture = storage.load(path_of(RUNS[name]))
    ticks = [tick for each in capture.ticks or capture.rounds for tick in ticks_in(each)]
    assert list(map(without_source, ticks)) == ticks
    assert b"<timers>" not in msgspec.json.encode(ticks)


@pytest.mark.parametrize(
    ("verdict", "idle", "loading", "supported"),
    [
        ("healthy", 0.1, 0.0, "right"),
        ("healthy", 0.3, 0.0, "wrong"),
        ("slow_workers", 0.5, 0.4, "right"),
        ("slow_workers", 0.0, 0.4, "wrong"),
        ("host_bound", 0.5, 0.0, "right"),
        ("host_bound", 0.5, 0.5, "wrong"),
        ("unknown", 0.5, 0.0, "wrong"),
    ],
)
def test_a_verdict_needs_room_in_the_truth(verdict, idle, loading, supported):
    scored = score_of("transformers-slow")
    truth = replace(scored.truth, gpu_idle=idle, phases={"data": loading})
    report = replace(scored.report, verdict=verdict)
    assert CardScore(scored.run, truth, report).supported == supported


def test_the_docs_hold_the_results_on_simulated_cards():
    page = (Path(__file__).parents[1] / "docs/accuracy.md").read_text()
    assert results(list(map(score_of, RUNS))) in page
