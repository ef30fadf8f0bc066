"""Whether the job learns: its latest loss, and for how long that has not been finite."""

from trainmon.analysis.summary import Summary
from trainmon.schema.learning import Learning, LossReading
from trainmon.schema.outlook import LossValue


def learning_of(summary: Summary) -> Learning:
    return next((tick.learning for tick in reversed(summary.ticks) if tick.learning), Learning())


def preferred_loss(read: LossReading | None, logged: LossValue | None) -> LossValue | None:
    """The job's log has the loss as its owner knows it, but it may hide NaN."""
    if read and (logged is None or read.is_named or read.value is None):
        return LossValue(read.name, read.value, finite=read.value is not None)
    return logged


def updates_not_finite(summary: Summary) -> float:
    """About how many lie between the first and the last of the latest such readings."""
    loss, steps = learning_of(summary).loss, summary.pace.steps
    if loss is None or loss.since is None or steps is None:
        return 0.0
    rate = (summary.ledger.rate or steps.per_second) / (steps.accumulation or 1)
    return rate * (loss.time - loss.since)
