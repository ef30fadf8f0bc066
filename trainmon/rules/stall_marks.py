"""Says in which moments of the window a finding's loss fell."""

from collections.abc import Mapping, Sequence

from trainmon.analysis.summary import Summary
from trainmon.rules.catalogue import RULES
from trainmon.schema.report import HANGS, Finding, Kind, Phase

_SURELY = 0.3  # Of a moment. The few samples of one seldom put as much there by chance.


def stall_at(
    time: float,
    phases: Mapping[Phase, float] | None,
    is_new: bool,
    summary: Summary,
    findings: Sequence[Finding],
) -> Kind | None:
    """A loss without a phase of its own cannot be placed, and marks what `is_new`."""
    for each in findings:
        if each.kind in HANGS:
            still = summary.hangs.spin or summary.hangs.standstill
            return each.kind if (time > still.since if still else is_new) else None
        if phases and RULES[each.kind].phases:
            share = sum(phases.get(phase, 0.0) for phase in RULES[each.kind].phases)
            if share >= min(_SURELY, each.cost / 2):
                return each.kind
        elif RULES[each.kind].phases and summary.trainer:
            return None  # Its samples are still to come.
        elif is_new and each.cost and (not RULES[each.kind].is_symptom or each is findings[0]):
            return each.kind
    return None
