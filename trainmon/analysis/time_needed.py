"""How far off the time that the run still needs may be."""

from trainmon.analysis.steps.margins import margin_of_rate
from trainmon.analysis.summary import Summary

ERROR = 0.1  # Of a time that is foreseen. A machine's speed wanders by that much over hours.
_ENOUGH_PERIODS = 4  # A minute of them shows how the rate varies better than one window does.
_RECENT_PERIODS = 40  # Ten minutes. A fall in speed that lasts so long is the job's new pace.


def at_least(summary: Summary, seconds: float) -> float:
    """The least that an estimate may turn out to be. 0 while the rate is too unsure to tell."""
    faster = _could_be_faster(summary)
    return (1 - ERROR) * seconds / faster if faster else 0.0


def _could_be_faster(summary: Summary) -> float | None:
    """By what factor. A job that is slow for a minute may well return to its best recent pace."""
    ledger, count = summary.ledger, summary.pace.count
    if not (ledger.rate and count and count.steps):
        return None
    periods = summary.past.periods[-_RECENT_PERIODS:]
    pauses = sum(each.cost for each in ledger.entries.values() if each.recurs and each.is_pause)
    best = max(((1 - pauses) / each.step_seconds for each in periods), default=0.0)
    if len(periods) >= _ENOUGH_PERIODS:
        return max(1.0, best / ledger.rate)
    margin = margin_of_rate(count, ledger)
    return None if margin is None else max(1 + margin / count.rate, best / ledger.rate)
