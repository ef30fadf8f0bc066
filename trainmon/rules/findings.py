"""Runs the rules, and orders their findings so that causes come before what they explain."""

import math
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from trainmon.analysis.summary import Summary
from trainmon.rules.catalogue import RULES
from trainmon.rules.gain import narrowed
from trainmon.rules.support import WORTH_ACTING, WORTH_ADDING, Claim, adding_up
from trainmon.schema.report import Action, Finding, Kind

_IMMINENT = 3600.0
WORTH_KEEPING = 0.8 * WORTH_ACTING


def hang_of(summary: Summary) -> Finding | None:
    claims = (rule.judge_hang(summary) for rule in RULES.values() if rule.judge_hang)
    claim = next(filter(None, claims), None)
    return _as_sure_as(summary, claim) if claim else None


def claims_of(summary: Summary) -> list[Claim]:
    claims = [claim for rule in RULES.values() if rule.judge and (claim := rule.judge(summary))]
    if _has_no_step(summary):
        # There is no rate to gain on.
        return [replace(c, speedup=None, advice=list(map(_plain, c.advice))) for c in claims]
    return [claim for claim in claims if not any(_refines(other, claim) for other in claims)]


def judged_now(claims: list[Claim], summary: Summary) -> list[Claim]:
    """A window without a step may be the start of a hang, which most kinds must not explain."""
    if not _has_no_step(summary):
        return claims
    return [c for c in claims if c.fails_in is not None or not RULES[c.kind].needs_steps]


def _has_no_step(summary: Summary) -> bool:
    return summary.trainer is not None and summary.pace.seen < 1


def _plain(advice: str | Action) -> str | Action:
    return advice if isinstance(advice, str) else structs.replace(advice, speedup=None)


def _refines(other: Claim, claim: Claim) -> bool:
    as_sure = other.supported or not claim.supported
    better = other.kind in RULES[claim.kind].refined_by or claim.kind in other.refines
    return better and as_sure and other.cost >= claim.cost / 2


def findings_of(claims: list[Claim], summary: Summary, shown: Sequence[Kind]) -> list[Finding]:
    """What is `shown` already keeps its place until the evidence clearly changes."""
    supported = [c for c in claims if c.supported or (c.kind in shown and c.cost >= WORTH_KEEPING)]
    if not any(claim.cost for claim in supported):
        small = adding_up({c.kind: c.cost - c.margin for c in claims}) or adding_up(
            {c.kind: c.cost for c in claims if c.kind in shown}, WORTH_KEEPING
        )
        supported += [claim for claim in claims if claim.kind in small]

    def weight(claim: Claim) -> tuple[float, bool]:
        cost, explaining = _weight(claim, supported)
        return cost + (claim.margin if claim.kind in shown[:1] else 0.0), explaining

    causes = sorted(
        (c for c in supported if not RULES[c.kind].is_symptom), key=weight, reverse=True
    )
    symptoms = [claim for claim in supported if RULES[claim.kind].is_symptom]
    losses = [cause for cause in causes if cause.fails_in is None]
    if any(cause.kind == "gpu_unused" for cause in causes):
        symptoms = []
    elif losses:
        advice = [Action(f"This follows from {losses[0].kind}: fix that first.")]
        location, speedup = losses[0].location, losses[0].speedup
        symptoms = [replace(s, location=location, speedup=speedup, advice=advice) for s in symptoms]
    return [_as_sure_as(summary, claim) for claim in causes + symptoms]


def minor_losses(claims: list[Claim], summary: Summary, findings: list[Finding]) -> list[Finding]:
    """Those that are surely there, but are no findings yet. Over a long run they may add up."""
    found = {each.kind for each in findings}
    sure = (c for c in claims if c.cost >= max(WORTH_ADDING, c.margin) and c.kind not in found)
    return [_as_sure_as(summary, claim) for claim in sure]


def _weight(claim: Claim, claims: list[Claim]) -> tuple[float, bool]:
    """Its cost or, if higher, that of what it explains. Other ties keep the order of the rules."""
    if claim.fails_in is not None and claim.fails_in <= _IMMINENT:
        return math.inf, False
    leads = {kind: r.follows[claim.kind] for kind, r in RULES.items() if claim.kind in r.follows}
    leads |= {**RULES[claim.kind].leads, **claim.leads}
    explained = [
        c.cost + c.margin
        for c in claims
        if c.kind in leads and claim.cost >= leads[c.kind] * c.cost
    ]
    return max([claim.cost, *explained]), bool(explained)


def _as_sure_as(summary: Summary, claim: Claim) -> Finding:
    finding = as_finding(claim, summary.rank, summary)
    if (problem := summary.stacks_problem) is None:
        return finding
    return structs.replace(
        finding,
        confidence="low",
        evidence=[*finding.evidence, "Without stacks there is no line, and confidence is lower."],
        advice=[*finding.advice, problem],
        actions=[*finding.actions, Action(problem)],
    )


def as_finding(claim: Claim, rank: int | None, summary: Summary) -> Finding:
    actions = [each if isinstance(each, Action) else Action(each) for each in claim.advice]
    if claim.speedup and claim.advice and isinstance(claim.advice[0], str):
        actions[0] = Action(claim.advice[0], speedup=narrowed(summary, claim.speedup))
    return Finding(
        kind=claim.kind,
        summary=claim.summary,
        cost=round(claim.cost, 3),
        speedup=claim.speedup,
        location=claim.location,
        rank=claim.ranks[0] if claim.ranks else rank,
        ranks=sorted(claim.ranks),
        evidence=claim.evidence,
        advice=[each.text for each in actions],
        actions=actions,
    )
