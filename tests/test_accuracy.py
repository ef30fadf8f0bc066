"""The rules, over the ticks that `make accuracy` captured from real jobs."""

import json
from functools import cache
from typing import get_args

import msgspec
import pytest

from benchmarks.accuracy import storage, without_stacks
from benchmarks.accuracy.cases import CASES
from benchmarks.accuracy.packages import score as package_score
from benchmarks.accuracy.packages import storage as package_storage
from benchmarks.accuracy.packages.cases import PACKAGE_CASES
from benchmarks.accuracy.packages.tables import results as package_results
from benchmarks.accuracy.results import HEADING, PAGE
from benchmarks.accuracy.score import Score
from benchmarks.accuracy.tables import tables
from trainmon.origin import origin_of
from trainmon.render.formats import render
from trainmon.rules.catalogue import RULES
from trainmon.schema.redaction import without_source
from trainmon.schema.report import FailureKind
from trainmon.session.watch import LIVE_WINDOW, Watch

# The CUDA cases are replayed once `make test-gpu` has captured them.
CAPTURED = [
    c
    for c in CASES
    if c.device != "cuda" or storage.capture_path(storage.DEFAULT_FOLDER, c.name).exists()
]
BY_THE_JOBS_OWN_CODE = {"logging", "checkpoint", "costly_code", "host_bound"}
NAMES = [case.name for case in CAPTURED]


@cache
def score_of(name):
    return Score(*storage.replay(storage.capture_path(storage.DEFAULT_FOLDER, name)))


@pytest.mark.parametrize("name", NAMES)
def test_the_planted_causes_are_found_and_healthy_jobs_get_none(name):
    score = score_of(name)
    assert score.found_kinds[: len(score.planted_kinds) or None] == score.planted_kinds
    assert all(render(score.report, format) for format in ("text", "html", "json"))


@pytest.mark.parametrize("name", [case.name for case in CAPTURED if not case.faults])
def test_the_live_view_never_alarms_on_a_healthy_job(name):
    watch = Watch(LIVE_WINDOW)
    for tick in storage.load(storage.capture_path(storage.DEFAULT_FOLDER, name)).readings:
        watch.add(tick)
        assert watch.report().findings == []


@cache
def package_capture(name):
    return package_storage.load(storage.capture_path(storage.DEFAULT_FOLDER, name))


@pytest.mark.parametrize("case", PACKAGE_CASES, ids=lambda case: case.name)
def test_installed_packages_raise_no_false_alarm_and_leave_no_source(case):
    """Other misses are reported in RESULTS.md."""
    capture = package_capture(case.name)
    score = package_score.score(case, capture)
    assert not score.false_alarm
    assert all(render(score.report, format) for format in ("text", "html", "json"))
    assert list(map(without_source, capture.ticks)) == capture.ticks


def test_the_docs_hold_the_results_on_installed_packages():
    scores = [package_score.score(case, package_capture(case.name)) for case in PACKAGE_CASES]
    assert package_results(scores) in PAGE.read_text()


def test_the_docs_hold_the_results_of_todays_rules():
    scores = list(map(score_of, NAMES))
    page = PAGE.read_text()
    assert page.startswith(HEADING)
    assert "\n\n".join(tables(scores)) in page
    assert without_stacks.results(storage.DEFAULT_FOLDER) in page


@pytest.mark.parametrize("case", without_stacks.CHOSEN, ids=lambda case: case.name)
def test_without_stacks_no_wrong_cause_and_no_line_is_named(case):
    for report in without_stacks.reports_of(storage.DEFAULT_FOLDER, case):
        assert without_stacks.mark(case, report) != "wrong"
        assert {(each.location, each.confidence) for each in report.findings} <= {(None, "low")}


@pytest.mark.parametrize("name", [case.name for case in CAPTURED if case.device != "cpu"])
def test_gpu_jobs_get_their_verdict_line_and_gain(name):
    assert score_of(name).misses == []


def test_the_idle_split_matches_the_timers_where_each_step_ends_in_a_sync():
    score = score_of("simulated-checkpoint-and-data")
    for phase in ("data", "checkpoint"):
        timed = pytest.approx(score.truth.phases[phase], abs=0.05)
        assert score.report.gpu_idle.during[phase] == timed


def test_every_kind_has_two_jobs():
    planted = [next(iter(case.faults)) for case in CAPTURED if len(case.faults) == 1]
    # Failures cost no speed. The benchmark of deaths and the live tests have their jobs.
    kinds = [kind for kind in RULES if kind not in get_args(FailureKind)]
    causes = [kind for kind in kinds if not RULES[kind].is_symptom]
    assert [kind for kind in causes if planted.count(kind) < 2] == []


def renamed(value, name):
    """Python and torch call special methods and `forward` by name, so those cannot be renamed."""
    if isinstance(value, list):
        return [renamed(each, name) for each in value]
    if not isinstance(value, dict):
        return value
    if "function" in value and origin_of(value["file"]) == "user":
        owner, dot, own = value["function"].rpartition(".")
        if not own.startswith(("<", "__")) and own != "forward":
            value = value | {"function": f"{owner}{dot}{own}_{name}.{name}"}
    return {key: renamed(each, name) for key, each in value.items()}


def report_with_name(name, function):
    """The capture's report, with every function of the job's own called that."""
    capture = msgspec.to_builtins(storage.load(storage.capture_path(storage.DEFAULT_FOLDER, name)))
    capture = renamed(json.loads(json.dumps(capture)), function)
    watch = Watch()
    for tick in msgspec.json.decode(msgspec.json.encode(capture), type=storage.Capture).readings:
        watch.add(tick)
    return watch.report()


@pytest.mark.parametrize("name", [case.name for case in CAPTURED if not case.faults])
def test_misleading_names_raise_no_alarm(name):
    for misleading in ("log_weights", "evaluate", "save_checkpoint", "get_batch", "backward"):
        assert (misleading, report_with_name(name, misleading).findings) == (misleading, [])


@pytest.mark.parametrize("name", [case.name for case in CAPTURED if case.faults])
def test_a_fault_is_found_whatever_the_functions_are_called(name):
    """A name may only choose between kinds that have the same remedy."""
    first, unnamed = score_of(name).first, report_with_name(name, "work").findings[0]
    assert unnamed.kind == first.kind or {first.kind, unnamed.kind} <= BY_THE_JOBS_OWN_CODE
    assert unnamed.cost == pytest.approx(first.cost, abs=0.1)
