"""Runs the rules, and gives what they claim as priced losses."""

from collections.abc import Sequence

from msgspec.structs import replace

from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit, finished, ranked
from trainmon.rules.catalogue import RULES
from trainmon.rules.gain import narrowed
from trainmon.rules.support import Claim
from trainmon.schema.loss import Loss
from trainmon.schema.report import FAILURES, Action, Finding


def hang_of(summary: Summary) -> Loss | None:
    claims = (rule.judge_hang(summary) for rule in RULES.values() if rule.judge_hang)
    claim = next(filter(None, claims), None)
    return _as_sure_as(summary, claim) if claim else None


def losses_of(summary: Summary, earlier: Sequence[Loss]) -> list[Loss]:
    """While a pause fills the window, the `earlier` losses within the steps still stand."""
    rules = [r for r in RULES.values() if r.in_any_job or not summary.other_framework]
    claims = [claim for rule in rules if rule.judge and (claim := rule.judge(summary))]
    claims = [each for each in claims if not any(_counts_it(other, each) for other in claims)]
    losses = {claim.kind: _as_sure_as(summary, claim) for claim in claims}
    if summary.ledger.is_paused:
        renewed = {k: e for k, e in losses.items() if e.fails_in is not None or not RULES[k].rows}
        losses = {each.kind: each for each in earlier} | renewed
    return [_without_gain(each) if _has_no_step(summary) else each for each in losses.values()]


def failures_of(summary: Summary) -> list[Loss]:
    """Those that need neither steps nor samples to show."""
    judges = (RULES[kind].judge for kind in FAILURES)
    claims = (judge(summary) for judge in judges if judge and not summary.other_framework)
    return [_as_sure_as(summary, claim) for claim in claims if claim]


def judged_now(losses: list[Loss], summary: Summary) -> list[Loss]:
    """A window without a step may be the start of a hang, which most kinds must not explain."""
    if not _has_no_step(summary):
        return losses
    return [e for e in losses if e.fails_in is not None or not RULES[e.kind].needs_steps]


def _has_no_step(summary: Summary) -> bool:
    return summary.trainer is not None and summary.pace.seen < 1 and not summary.ledger.is_paused


def _counts_it(other: Claim, claim: Claim) -> bool:
    """No second is priced twice: most of this claim's are the other's, which says it better."""
    as_sure = other.is_sure or not claim.is_sure
    return claim.kind in other.taken_from and as_sure and other.cost >= claim.cost / 2


def _without_gain(loss: Loss) -> Loss:
    """There is no rate to gain on."""
    actions = [replace(each, speedup=None) for each in loss.finding.actions]
    return replace(loss, finding=replace(loss.finding, speedup=None, actions=actions))


def _as_sure_as(summary: Summary, claim: Claim) -> Loss:
    loss = loss_of(claim, summary.rank, summary)
    if (problem := summary.stacks_problem) is None:
        return loss
    finding = replace(
        loss.finding,
        confidence="low",
        evidence=[*claim.evidence, "Without stacks there is no line, and confidence is lower."],
        advice=[*loss.finding.advice, problem],
        actions=[*loss.finding.actions, edit(problem)],
    )
    return replace(loss, finding=finding)


def loss_of(claim: Claim, rank: int | None, summary: Summary) -> Loss:
    actions = [each if isinstance(each, Action) else Action(each) for each in claim.advice]
    if claim.speedup and actions and not any(each.speedup for each in actions):
        actions[0] = replace(actions[0], speedup=narrowed(summary, claim.speedup))
    actions = list(map(finished, ranked(actions)))
    finding = Finding(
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
    return Loss(finding, claim.margin, claim.removable, claim.fails_in)
