"""Runs the rules, and orders their findings so that causes come before what they explain."""

from collections.abc import Callable
from dataclasses import replace

from trainmon.analysis.summary import Summary
from trainmon.records.report import Finding, Kind
from trainmon.rules.kinds import (
    cpu_limited,
    gpu_starved,
    gpu_unused,
    host_bound,
    loader_in_main,
    slow_storage,
    slow_workers,
    sync_point,
)
from trainmon.rules.support import Claim

_RULES: tuple[Callable[[Summary], Claim | None], ...] = (
    cpu_limited.judge,
    slow_storage.judge,
    slow_workers.judge,
    loader_in_main.judge,
    gpu_unused.judge,
    sync_point.judge,
    host_bound.judge,
    gpu_starved.judge,
)
_Explains = dict[Kind, tuple[tuple[Kind, ...], float]]
"""A cause goes ahead of these kinds once its cost is this large a part of theirs."""

_EXPLAINS: _Explains = {
    "cpu_limited": (("slow_workers", "loader_in_main", "host_bound", "sync_point"), 1 / 3),
    "slow_storage": (("loader_in_main",), 1 / 2),
}
# Python inside the model needs the synced values, so the sync can go only once it has.
_LOOPS_IN_THE_MODEL: _Explains = {"host_bound": (("sync_point",), 1 / 2)}


def claims_of(summary: Summary) -> list[Claim]:
    return [claim for rule in _RULES if (claim := rule(summary))]


def findings_of(claims: list[Claim], summary: Summary) -> list[Finding]:
    explains = _EXPLAINS
    if summary.python_work and summary.python_work[0].in_model:
        explains = explains | _LOOPS_IN_THE_MODEL
    supported = [claim for claim in claims if claim.supported]
    causes = [claim for claim in supported if claim.kind != "gpu_starved"]
    causes.sort(key=lambda claim: _weight(claim, supported, explains), reverse=True)
    symptoms = [claim for claim in supported if claim.kind == "gpu_starved"]
    if any(cause.kind == "gpu_unused" for cause in causes):
        symptoms = []
    elif causes:
        advice = [f"This follows from {causes[0].kind}: fix that first."]
        symptoms = [replace(each, location=causes[0].location, advice=advice) for each in symptoms]
    return [_finding(claim, summary.rank) for claim in causes + symptoms]


def _weight(claim: Claim, claims: list[Claim], explains: _Explains) -> tuple[float, bool]:
    """Its cost or, if higher, that of what it explains. Other ties keep the order of the rules."""
    kinds, part = explains.get(claim.kind, ((), 0.0))
    explained = [c.cost for c in claims if c.kind in kinds and claim.cost >= part * c.cost]
    return max([claim.cost, *explained]), bool(explained)


def _finding(claim: Claim, rank: int | None) -> Finding:
    return Finding(
        kind=claim.kind,
        summary=claim.summary,
        cost=round(claim.cost, 3),
        speedup=claim.speedup,
        location=claim.location,
        rank=rank,
        evidence=claim.evidence,
        advice=claim.advice,
    )
