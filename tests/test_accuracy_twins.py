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
        assert {*case.fix, *(case.half_fix or ())} <= case.options.keys()


@pytest.mark.parametrize(
    ("name", "action", "changes"),
    [
        (
            "timm-workers-take-the-cores",
            Action("Set it, with torch.set_num_threads(1).", "num_workers", 2),
            {"num_workers": 2, "threads": 1},
        ),
        (
            "keras-augments-in-a-pydataset",
            Action("Give it workers=2 and use_multiprocessing=True.", "workers", 2),
            {"workers": 2, "use_multiprocessing": True},
        ),
        ("timm-workers-take-the-cores", Action("Set it.", "absent", 2), None),
        ("timm-workers-take-the-cores", Action("Resize the files."), {"photos": "small"}),
        ("pyg-tests-often", Action("Validate every 1,200 steps."), {"test_steps": 1200}),
        ("sb3-slow-environment", Action("Make it twice as fast."), {"substeps": 8000}),
    ],
)
def test_the_twin_goes_as_far_as_the_action(advising, name, action, changes):
    assert changes_for(CASES[name], advising(CASES[name].kind, action)) == changes


@pytest.mark.parametrize(
    ("value", "low", "high", "mark"),
    [(80, 1.1, 1.3, "right"), (80, 1.3, 1.4, "wrong"), (80, 1, 1.6, "wrong"), (90, 1, 1.3, "null")],
)
def test_a_gain_counts_only_in_a_narrow_range_of_the_followed_action(
    advising, value, low, high, mark
):
    twin = Twin(Action("Set it.", "eval_steps", 80), {"eval_steps": 80}, gain=1.2)
    truth = Truth(script="", lines=(), steps_per_second=1, cost=0.2, twin=twin, outside_cores=0)
    report = advising("validation", Action("Set it.", "eval_steps", value, Speedup(low, high)))
    assert PackageScore(CASES["transformers-eval-steps"], truth, report).gain == mark
