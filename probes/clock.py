"""The clock of all ticks."""

import time


def now() -> float:
    """Seconds since boot: monotonic, and the clock in which /proc gives start times.

    Ticks keep times to 0.1 ms, as finer digits are noise that a recording would have to store.
    """
    return round(time.clock_gettime(time.CLOCK_BOOTTIME), 4)


def cpu_time_of(pid: int) -> float | None:
    """Of all its threads. None once the process is gone."""
    try:
        return time.clock_gettime(~pid << 3 | 2)  # The id that clock_getcpuclockid gives.
    except OSError:
        return None
