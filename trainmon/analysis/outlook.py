"""What is to come: the next pauses, and the time that the run has left."""

from trainmon.analysis.summary import Summary
from trainmon.schema.report import Upcoming


def upcoming_of(summary: Summary) -> list[Upcoming]:
    """Soonest first."""
    return []


def run_seconds_left(summary: Summary) -> float | None:
    """With the pauses that are known."""
    return in_the_long_run(summary, summary.pace.run.seconds_left) if summary.pace.run else None


def in_the_long_run(summary: Summary, seconds: float | None) -> float | None:
    """Rare pauses count at their cost in the long run, whether or not the window holds one."""
    steps, rate = summary.pace.steps, summary.ledger.rate
    return round(seconds * steps.per_second / rate, 3) if seconds and steps and rate else seconds
