"""How the benchmark of installed packages follows an action, and when it counts the gain."""

import pytest
from msgspec.structs import replace

from benchmarks.accuracy import storage
from benchmarks.accuracy.packages.cases import PACKAGE_CASES
from benchmarks.accuracy.packages.following import changes_for
from benchmarks.accuracy.packages.score import PackageScore
from benchmarks.accuracy.packages.storage import Truth, Twin
from benchmarks.accuracy.planted import planted_lines
from trainmon.schema.report import Action, Speedup

CASES = {case.name.removeprefix("packages-"): case for case in PACKAGE_CASES}


@pytest.fixture(scope="module")
def advising():
    _, report = storage.replay(storage.capture_path(storage.DEFAULT_FOLDER, "gc-every-step"))

    def advising(kind, action):
        finding = replace(report.findings[0], kind=kind, actions=[action])
        return replace(report, verdict=kind, findings=[finding])

    return advising


def test_every_fault_has_a_line_and_a_fix_that_its_job_takes():
    for case in (each for each in PACKAGE_CASES if each.kind):
        assert planted_lines(case.job.script, case.markers) or case.functions
        assert case.fix
        for changes in (case.fix, *case.edits.values()):
            assert changes.keys() <= case.options.keys()


@pytest.mark.parametrize(
    ("name", "fields", "changes"),
    [
        (
            "timm-workers-take-the-cores",
            {"settings": {"num_workers": 2}, "threads": 1},
            {"num_workers": 2, "threads": 1},
        ),
        (
            "lightning-val-check-interval",
            {"settings": {"val_check_interval": 90, "check_val_every_n_epoch": None}, "times": 9},
            {"val_check_interval": 90, "check_val_every_n_epoch": None},
        ),
        ("timm-workers-take-the-cores", {"settings": {"num_workers": 2, "absent": 2}}, None),
        ("pyg-tests-often", {"settings": {"options.test_steps": 75}}, {"test_steps": 75}),
        ("pyg-tests-often", {"times": 4}, {"test_steps": 60}),
        ("sb3-slow-environment", {"times": 4}, {"n_envs": 8, "n_steps": 16}),
        ("sb3-slow-environment", {"effect": "none"}, {"substeps": 8000}),
        ("torchvision-large-photos", {"effect": "training"}, {"photos": "small"}),
        ("torchvision-large-photos", {"effect": "none"}, {"cached": True}),
        ("torchvision-large-photos", {"effect": "numerics"}, None),
    ],
)
def test_the_twin_follows_the_fields_and_not_the_sentence(advising, name, fields, changes):
    action = Action("Set workers=3, and validate every 7 steps.", **fields)
    assert changes_for(CASES[name], advising(CASES[name].kind, action)) == changes


def test_a_cases_own_edit_answers_only_its_own_fault(advising):
    report = advising("gc", Action("Take the call out.", effect="none"))
    assert changes_for(CASES["torchvision-large-photos"], report) is None


@pytest.mark.parametrize(
    ("value", "low", "high", "mark"),
    [(80, 1.1, 1.3, "right"), (80, 1.3, 1.4, "wrong"), (80, 1, 1.6, "wrong"), (90, 1, 1.3, "null")],
)
def test_a_gain_counts_only_in_a_narrow_range_of_the_followed_action(
    advising, value, low, high, mark
):
    twin = Twin(Action("Set it.", settings={"eval_steps": 80}), {"eval_steps": 80}, gain=1.2)
    truth = Truth(script="", lines=(), steps_per_second=1, cost=0.2, twin=twin, outside_cores=0)
    today = Action("Set it.", settings={"eval_steps": value}, speedup=Speedup(low, high))
    report = advising("validation", today)
    assert PackageScore(CASES["transformers-eval-steps"], truth, report).gain == mark
