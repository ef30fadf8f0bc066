"""The clock of all ticks."""

import time


def now() -> float:
    """Seconds since boot: monotonic, and the clock in which /proc gives start times.

    Ticks keep times to 0.1 ms, as finer digits are noise that a recording would have to store.
    """
    return round(time.clock_gettime(time.CLOCK_BOOTTIME), 4)
