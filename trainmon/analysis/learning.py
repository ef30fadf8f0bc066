"""Whether the job learns: its latest loss, and for how long that has not been finite."""

from trainmon.analysis.summary import Summary
from trainmon.schema.learning import Learning


def learning_of(summary: Summary) -> Learning:
    return next((tick.learning for tick in reversed(summary.ticks) if tick.learning), Learning())


def updates_not_finite(summary: Summary) -> float:
    """About how many lie between the first and the last of the latest such readings."""
    loss, steps = learning_of(summary).loss, summary.pace.steps
    if loss is None or loss.since is None or steps is None:
        return 0.0
    rate = (summary.ledger.rate or steps.per_second) / (steps.accumulation or 1)
    return rate * (loss.time - loss.since)
