"""What comes next in a real job, and whether it learns."""

import pytest

from tests.support.evidence import reports_until, sampled
from tests.support.processes import line_of

pytestmark = pytest.mark.parallel
EPOCH = 1_000_000


def test_the_next_pauses_and_the_loss_are_read_from_a_plain_loop(start):
    def enough(report):
        return len(report["upcoming"]) >= 3 and sampled()(report)

    report = reports_until(start("pausing.py"), enough)[-1]
    assert [(e["kind"], e["location"]["line"], e["period_steps"]) for e in report["upcoming"]] == [
        ("validation", line_of("pausing.py", "# by step"), 100_000),
        ("validation", line_of("pausing.py", "# by epoch"), EPOCH),
        ("checkpoint", line_of("pausing.py", "# by three epochs"), 3 * EPOCH),
    ]
    done, rate = report["epoch"]["step"], report["steps"]["per_second"]
    for pause in report["upcoming"]:
        assert pause["seconds"] == pytest.approx((pause["period_steps"] - done) / rate, rel=0.1)
    assert report["loss"] == {"name": "error", "value": 0.75, "finite": True}
    assert report["learning_rate"] == 0.0125


def test_a_job_that_trains_on_nan_has_diverged(start):
    job = start("pausing.py", "--nan")
    report = reports_until(job, lambda report: report["verdict"] == "diverged")[-1]
    assert report["loss"] == {"name": "error", "value": None, "finite": False}
    assert report["findings"][0]["location"]["line"] == line_of("pausing.py", "error.backward()")


def test_the_loop_over_epochs_is_found_across_files_and_told_from_one_over_folds(start):
    report = reports_until(start("folds.py"), lambda report: report["upcoming"])[-1]
    pauses = [(each["location"]["line"], each["period_steps"]) for each in report["upcoming"]]
    assert pauses == [(line_of("folds.py", "# by epoch"), EPOCH)]
