"""The rules, over the ticks that `make accuracy` captured from real jobs."""

from functools import cache
from pathlib import Path
from typing import get_args

import pytest

from benchmarks.accuracy import storage
from benchmarks.accuracy.cases import CASES
from benchmarks.accuracy.score import Score
from benchmarks.accuracy.tables import case_table, summary_table
from trainmon.records.report import Kind
from trainmon.report.formats import render
from trainmon.watch import LIVE_WINDOW, Watch

NAMES = [case.name for case in CASES]


@cache
def score_of(name):
    return Score(*storage.replay(storage.capture_path(storage.DEFAULT_FOLDER, name)))


@pytest.mark.parametrize("name", NAMES)
def test_the_planted_causes_are_found_and_healthy_jobs_get_none(name):
    score = score_of(name)
    assert score.found_kinds[: len(score.planted_kinds) or None] == score.planted_kinds
    assert all(render(score.report, format) for format in ("text", "html", "json"))


@pytest.mark.parametrize("name", [case.name for case in CASES if not case.faults])
def test_the_live_view_never_alarms_on_a_healthy_job(name):
    watch = Watch(LIVE_WINDOW)
    for tick in storage.load(storage.capture_path(storage.DEFAULT_FOLDER, name)).ticks:
        watch.add(tick)
        assert watch.report().findings == []


def test_the_docs_hold_the_results_of_todays_rules():
    scores = list(map(score_of, NAMES))
    page = (Path(__file__).parents[1] / "docs" / "accuracy.md").read_text()
    assert summary_table(scores) in page
    assert case_table(scores, {}) in page


def test_every_kind_without_a_gpu_has_two_jobs():
    planted = [next(iter(case.faults)) for case in CASES if len(case.faults) == 1]
    few = {kind for kind in get_args(Kind) if planted.count(kind) < 2}
    assert few == {"sync_point", "gpu_starved", "gpu_unused"}
