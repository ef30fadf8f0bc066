"""What a report says of the job's memory, and of the time that it is allowed."""

from trainmon.analysis.host.memory import trend_of
from trainmon.analysis.summary import Summary
from trainmon.schema.outlook import MemoryRow
from trainmon.units import rounded


def memory_row(summary: Summary) -> MemoryRow | None:
    """Against its cgroup's limit or the host's memory, whichever leaves less room."""
    host = summary.host
    pools = (each for each in host.pools if each.name in ("cgroup", "host"))
    pool = min(pools, key=lambda each: each.size - each.used, default=None)
    if not host.memory:
        return None
    trend = trend_of(host.memory, host.earlier_memory)
    if pool and pool.growth:
        trend = pool.growth.rate  # The figure of the finding or the note.
    trend = None if trend is None else float(round(trend))
    if pool and pool.name == "cgroup":
        return MemoryRow(pool.used, pool.size, trend)
    # Forks count their shared pages again, but cannot hold more than is in use.
    used = host.memory[-1].job or sum(each.memory for each in host.ticks[-1].processes)
    used = min(used, pool.used) if pool else used
    free = host.memory_available
    return MemoryRow(used, None if free is None else used + free, trend)


def seconds_allowed(summary: Summary) -> float | None:
    return rounded(summary.whole.host.seconds_allowed)
