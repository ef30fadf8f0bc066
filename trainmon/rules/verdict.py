"""Turns priced losses into a verdict, for a window, a long run and many ranks alike."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trainmon.rules.catalogue import RULES
from trainmon.rules.support import WORTH_ACTING, WORTH_ADDING, WORTH_NO_MENTION
from trainmon.schema.loss import Loss
from trainmon.schema.report import Action, Finding, Kind, Verdict

_KEPT = 0.9  # Of the threshold. A finding that sits right on it must not flicker.
_EXPLAINS = 1 / 3  # Of a symptom's cost. A smaller cause would leave most of it in place.
_IMMINENT = 3600.0  # Seconds. A failure that near matters more than any loss of speed.


class Diagnosis(NamedTuple):
    verdict: Verdict
    summary: str
    findings: Sequence[Finding] = ()
    losses: Sequence[Loss] = ()
    """All that were priced, be they findings or not."""
    needs_longer: bool = False
    """The evidence is too thin, and more time would mend that."""
    until_then: "Diagnosis | None" = None
    """Where the job's end leads: the answer without it."""

    @property
    def kinds(self) -> list[Kind]:
        return [each.kind for each in self.findings]


def verdict_of(losses: Sequence[Loss], shown: Sequence[Kind] = ()) -> Diagnosis | None:
    """None if no loss is a finding. What is `shown` keeps its place until the evidence changes."""
    chosen = _worth_acting_on(losses, shown)
    if not chosen:
        return None

    def weight(loss: Loss) -> tuple[bool, float, bool]:
        cost, explains = _weight(loss, chosen)
        head_start = loss.margin if loss.kind in shown[:1] else 0.0
        return not RULES[loss.kind].is_symptom, cost + head_start, explains

    ordered = sorted(chosen, key=weight, reverse=True)
    cause = next((each.finding for each in ordered if each.fails_in is None), None)
    findings = [_after(cause, each.finding) for each in ordered]
    # With so wide a margin, it is not known which loss is the largest.
    is_rough = ordered[0].margin > ordered[0].cost / 2 and ordered[0].fails_in is None
    return Diagnosis(findings[0].kind, findings[0].summary, findings, losses, is_rough)


def still_in_doubt(losses: Sequence[Loss], was_healthy: bool) -> Loss | None:
    """The largest that is not known to be small. A job that `was_healthy` gets the benefit."""
    margins = 0 if was_healthy else 1
    doubtful = (each for each in losses if each.saves(margins) >= WORTH_NO_MENTION)
    return max(doubtful, key=Loss.saves, default=None)


def _worth_acting_on(losses: Sequence[Loss], shown: Collection[Kind]) -> list[Loss]:
    def sure(loss: Loss) -> float:
        """A finding that is shown has been sure already."""
        return loss.saves() / _KEPT if loss.kind in shown else loss.saves(-1)

    kinds = {each.kind for each in losses if sure(each) >= WORTH_ACTING}
    if kinds:
        # The job is slow in any case, so the rest need only be likely, or nearly as large.
        least = min(WORTH_ACTING, max(each.saves() for each in losses) / 2)
        likely = (each for each in losses if each.saves() >= least)
        kinds |= {each.kind for each in likely if sure(each) >= WORTH_ACTING / 2}
    else:
        # Of the kinds that may price the same seconds, only the largest counts.
        causes = (each for each in losses if not RULES[each.kind].is_symptom)
        small = sorted((each for each in causes if sure(each) >= WORTH_ADDING), key=sure)
        apart = {RULES[each.kind].rows or each.kind: each for each in small}.values()
        if sum(map(sure, apart)) >= WORTH_ACTING:
            kinds = {each.kind for each in apart}
    return [each for each in losses if each.kind in kinds or each.fails_in is not None]


def _weight(loss: Loss, others: Sequence[Loss]) -> tuple[float, bool]:
    """Its cost or, if higher, that of what it explains. Other ties keep the order given."""
    if loss.fails_in is not None and loss.fails_in <= _IMMINENT:
        return math.inf, False
    symptoms = (each for each in others if loss.kind in RULES[each.kind].causes)
    explained = [each.cost + each.margin for each in symptoms if loss.cost >= _EXPLAINS * each.cost]
    return max([loss.cost, *explained]), bool(explained)


def _after(cause: Finding | None, finding: Finding) -> Finding:
    """A mere symptom has no remedy but that of its cause."""
    if cause is None or cause is finding or not RULES[finding.kind].is_symptom:
        return finding
    text = f"This follows from {cause.kind}: fix that first."
    same = {"location": cause.location, "speedup": cause.speedup}
    return replace(finding, advice=[text], actions=[Action(text, effect="none")], **same)
