"""Runs the rules, and orders their findings so that causes come before what they explain."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import structs

from trainmon.analysis.summary import Summary
from trainmon.rules.kinds import (
    batch_transfer,
    blocked,
    checkpoint,
    comm_bound,
    cpu_limited,
    debug_mode,
    gc,
    gil_contention,
    gpu_degraded,
    gpu_starved,
    gpu_unused,
    host_bound,
    idle_job,
    loader_hang,
    loader_in_main,
    logging,
    memory_pressure,
    oversubscription,
    recompile,
    slow_storage,
    slow_workers,
    sync_point,
    uneven_workers,
    validation,
    worker_restart,
)
from trainmon.rules.support import WORTH_ACTING, WORTH_ADDING, Claim, adding_up
from trainmon.schema.report import Finding, Kind

_Rule = Callable[[Summary], Claim | None]

_HANGS: tuple[_Rule, ...] = (
    gpu_degraded.judge_lost,
    loader_hang.judge,
    blocked.judge,
    idle_job.judge,
)
_RULES: tuple[_Rule, ...] = (
    memory_pressure.judge,
    cpu_limited.judge,
    oversubscription.judge,
    gil_contention.judge,
    debug_mode.judge,
    slow_storage.judge,
    slow_workers.judge,
    uneven_workers.judge,
    worker_restart.judge,
    batch_transfer.judge,
    loader_in_main.judge,
    checkpoint.judge,
    validation.judge,
    logging.judge,
    gc.judge,
    recompile.judge,
    gpu_degraded.judge,
    comm_bound.judge,
    gpu_unused.judge,
    sync_point.judge,
    host_bound.judge,
    gpu_starved.judge,
)
_Explains = dict[Kind, tuple[tuple[Kind, ...], float]]
"""A cause goes ahead of these kinds once its cost is this large a part of theirs."""

_SLOWED_WITH_EVERYTHING: tuple[Kind, ...] = (
    *("slow_workers", "uneven_workers", "batch_transfer", "loader_in_main"),
    *("host_bound", "sync_point"),
)
_EXPLAINS: _Explains = {
    "memory_pressure": (_SLOWED_WITH_EVERYTHING, 1 / 3),
    "cpu_limited": (_SLOWED_WITH_EVERYTHING, 1 / 3),
    "oversubscription": (_SLOWED_WITH_EVERYTHING, 1 / 3),
    "gil_contention": (("batch_transfer", "loader_in_main", "host_bound", "sync_point"), 1 / 3),
    "debug_mode": (("host_bound", "sync_point"), 1 / 3),
    "gpu_degraded": (("batch_transfer",), 1 / 2),
    "comm_bound": (("batch_transfer", "host_bound", "sync_point"), 1 / 2),
    "slow_storage": (("loader_in_main", "uneven_workers"), 1 / 2),
}
# Python inside the model needs the synced values, so the sync can go only once it has.
_LOOPS_IN_THE_MODEL: _Explains = {"host_bound": (("sync_point",), 1 / 2)}

_IMMINENT = 3600.0
WORTH_KEEPING = 0.8 * WORTH_ACTING


def hang_of(summary: Summary) -> Finding | None:
    claim = next(filter(None, (rule(summary) for rule in _HANGS)), None)
    return _as_sure_as(summary, claim) if claim else None


def claims_of(summary: Summary) -> list[Claim]:
    return [claim for rule in _RULES if (claim := rule(summary))]


def findings_of(claims: list[Claim], summary: Summary, shown: Sequence[Kind]) -> list[Finding]:
    """What is `shown` already keeps its place until the evidence clearly changes."""
    explains = _EXPLAINS
    if summary.python_work and summary.python_work[0].in_model:
        explains = explains | _LOOPS_IN_THE_MODEL
    supported = [c for c in claims if c.supported or (c.kind in shown and c.cost >= WORTH_KEEPING)]
    if not any(claim.cost for claim in supported):
        small = adding_up({c.kind: c.cost - c.margin for c in claims}) or adding_up(
            {c.kind: c.cost for c in claims if c.kind in shown}, WORTH_KEEPING
        )
        supported += [claim for claim in claims if claim.kind in small]

    def weight(claim: Claim) -> tuple[float, bool]:
        cost, explaining = _weight(claim, supported, explains)
        return cost + (claim.margin if claim.kind in shown[:1] else 0.0), explaining

    causes = sorted((c for c in supported if c.kind != "gpu_starved"), key=weight, reverse=True)
    symptoms = [claim for claim in supported if claim.kind == "gpu_starved"]
    losses = [cause for cause in causes if cause.fails_in is None]
    if any(cause.kind == "gpu_unused" for cause in causes):
        symptoms = []
    elif losses:
        advice = [f"This follows from {losses[0].kind}: fix that first."]
        location, speedup = losses[0].location, losses[0].speedup
        symptoms = [replace(s, location=location, speedup=speedup, advice=advice) for s in symptoms]
    return [_as_sure_as(summary, claim) for claim in causes + symptoms]


def minor_losses(claims: list[Claim], summary: Summary, findings: list[Finding]) -> list[Finding]:
    """Those that are surely there, but too small to report. Over a long run they may add up."""
    found = {each.kind for each in findings}
    sure = (c for c in claims if c.cost >= max(WORTH_ADDING, c.margin) and c.kind not in found)
    return [_as_sure_as(summary, claim) for claim in sure]


def _weight(claim: Claim, claims: list[Claim], explains: _Explains) -> tuple[float, bool]:
    """Its cost or, if higher, that of what it explains. Other ties keep the order of the rules."""
    if claim.fails_in is not None and claim.fails_in <= _IMMINENT:
        return math.inf, False
    kinds, part = explains.get(claim.kind, ((), 0.0))
    explained = [
        c.cost + c.margin for c in claims if c.kind in kinds and claim.cost >= part * c.cost
    ]
    return max([claim.cost, *explained]), bool(explained)


def _as_sure_as(summary: Summary, claim: Claim) -> Finding:
    finding = as_finding(claim, summary.rank)
    if (problem := summary.stacks_problem) is None:
        return finding
    return structs.replace(
        finding,
        confidence="low",
        evidence=[*finding.evidence, "Without stacks there is no line, and confidence is lower."],
        advice=[*finding.advice, problem],
    )


def as_finding(claim: Claim, rank: int | None) -> Finding:
    return Finding(
        kind=claim.kind,
        summary=claim.summary,
        cost=round(claim.cost, 3),
        speedup=claim.speedup,
        location=claim.location,
        rank=claim.ranks[0] if claim.ranks else rank,
        ranks=sorted(claim.ranks),
        evidence=claim.evidence,
        advice=claim.advice,
    )
