"""What a report says of the job's memory, and of the time that it is allowed."""

from trainmon.analysis.summary import Summary
from trainmon.schema.outlook import MemoryRow


def memory_row(summary: Summary) -> MemoryRow | None:
    return None


def seconds_allowed(summary: Summary) -> float | None:
    return None
