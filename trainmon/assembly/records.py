"""What a report takes from the job's own records."""

from trainmon.analysis.summary import Summary
from trainmon.schema.outlook import EarlierPoint, LossValue
from trainmon.schema.report import Event


def earlier_points(summary: Summary) -> list[EarlierPoint]:
    return []


def with_logged_events(summary: Summary, watched: list[Event]) -> list[Event]:
    return watched


def logged_learning(summary: Summary) -> tuple[LossValue | None, float | None]:
    """The latest loss and learning rate, for a job whose own cannot be read from its memory."""
    return None, None
