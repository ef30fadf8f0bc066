"""`snapshot --fail-on` passes only a job that it could judge."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.rounds import rank, rounds
from trainmon.cli.snapshot import gate_status
from trainmon.errors import UserError
from trainmon.schema.round import Node, Outage
from trainmon.schema.tick import Missing

REFUSED = {"tracks": (), "missing": (Missing("stacks", "No permission."),)}


def test_a_job_that_was_judged_passes_or_matches():
    starved = t.report_of(t.job(t.STARVED, workers=1))
    assert gate_status(t.report_of(t.job(t.COMPUTING)), {"slow_workers"}, None) == 0
    assert (gate_status(starved, {"gc"}, None), gate_status(starved, {"slow_workers"}, None)) == (
        0,
        1,
    )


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
        gate_status(t.report_of(ticks), {"gc"}, None)


def test_without_stacks_a_finding_matches_but_rules_out_no_other():
    report = t.report_of(t.job(t.STARVED, workers=1, **REFUSED))
    assert gate_status(report, {report.findings[0].kind}, None) == 1
    with pytest.raises(UserError, match="No permission"):
        gate_status(report, {"gc"}, None)


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        (Node("b", state="failed", problem="Lost.", unheard_since=1.8e9 + 8), "stop early"),
        (Node("b", state="silent", problem="Quiet.", unheard_since=1.8e9 + 8), "stop early"),
        (Node("b", state="failed", problem="Refused."), "b sent no readings. Refused."),
        (Node("b", outages=(Outage(3, 9), Outage(12, 20))), "for 14 s of 22 s"),
        (Node("b", outages=(Outage(3, 5),)), None),
    ],
)
def test_nor_does_one_with_a_node_that_was_hardly_seen(node, reason):
    seen = rounds([rank(t.training, seconds=22)])
    report, last = t.report_of(seen), replace(seen[-1], nodes=(*seen[-1].nodes, node))
    assert report.verdict == "healthy"
    if reason is None:
        assert gate_status(report, {"gc"}, last) == 0
    else:
        with pytest.raises(UserError, match=f"could not judge.*{reason}"):
            gate_status(report, {"gc"}, last)
