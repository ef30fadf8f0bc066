"""`snapshot --fail-on` passes only a job that it could judge."""

import pytest

from tests.support import ticks as t
from trainmon.cli.snapshot import gate_status
from trainmon.errors import UserError
from trainmon.schema.tick import Missing

REFUSED = {"tracks": (), "missing": (Missing("stacks", "No permission."),)}


def test_a_job_that_was_judged_passes_or_matches():
    starved = t.report_of(t.job(t.STARVED, workers=1))
    assert gate_status(t.report_of(t.job(t.COMPUTING)), {"slow_workers"}) == 0
    assert (gate_status(starved, {"gc"}), gate_status(starved, {"slow_workers"})) == (0, 1)


@pytest.mark.parametrize(
    ("ticks", "reason"),
    [
        (t.job({}, **REFUSED), "No permission"),
        (t.job({t.IMPORTING: 1.0}), "no step was seen"),
        (t.job(t.COMPUTING, seconds=1), "Too few"),
    ],
)
def test_one_that_was_not_does_neither(ticks, reason):
    with pytest.raises(UserError, match=f"could not judge.*{reason}"):
        gate_status(t.report_of(ticks), {"gc"})


def test_without_stacks_a_finding_matches_but_rules_out_no_other():
    report = t.report_of(t.job(t.STARVED, workers=1, **REFUSED))
    assert gate_status(report, {report.findings[0].kind}) == 1
    with pytest.raises(UserError, match="No permission"):
        gate_status(report, {"gc"})
