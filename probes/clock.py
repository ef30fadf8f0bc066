"""The clock of all ticks."""

import time


def now() -> float:
    """Seconds since boot: monotonic, and the clock in which /proc gives start times."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
