"""What a real job's calls of its model are for, when their names do not tell."""

import sys
from collections import defaultdict

import pytest

from tests.support.evidence import reports_until, sampled
from tests.support.processes import line_of, script_path


def test_only_the_calls_that_feed_the_loss_are_the_forward_pass(launch):
    job = launch(sys.executable, script_path("model_uses.py")).ready()
    rows = reports_until(job, sampled(seconds=10, samples=400))[-1]["breakdown"]
    seen = defaultdict(set)
    for row in (each for each in rows if each["location"]):
        seen[row["location"]["line"]].add((row["phase"], row["trains"]))
    expected = {
        "# learns": {("forward", True)},
        "# teaches": {("forward", True)},
        "# collects": {("rollout", False)},
        "# scores": {("validation", False)},
        "# samples": {("other", False)},
    }
    assert {text: seen[line_of("model_uses.py", text)] for text in expected} == expected
    assert sum(row["share"] for row in rows) == pytest.approx(1)
