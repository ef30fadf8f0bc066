"""Disk and network rates, of the host and of the job."""

from collections.abc import Sequence

from trainmon.analysis.host.usage import Usage, total
from trainmon.schema.detail import DiskRow
from trainmon.schema.report import IoRow
from trainmon.schema.tick import Tick


def traffic_of(ticks: Sequence[Tick], usage: Sequence[Usage], seconds: float) -> IoRow:
    job_reads = _rise(0, total(each.read_bytes for each in usage), seconds)
    hosts = [(tick.time, tick.host) for tick in ticks if tick.host]
    if len(hosts) < 2:
        return IoRow(job_reads, None, None, None, None, None)
    (start, before), (end, after), disks = hosts[0], hosts[-1], disks_of(ticks)
    return IoRow(
        job_read_bytes_per_second=job_reads,
        disk_read_bytes_per_second=total(each.read_bytes_per_second for each in disks),
        disk_write_bytes_per_second=total(each.write_bytes_per_second for each in disks),
        disk_busy=max((each.busy for each in disks if each.busy is not None), default=None),
        network_in_bytes_per_second=_rise(before.received_bytes, after.received_bytes, end - start),
        network_out_bytes_per_second=_rise(before.sent_bytes, after.sent_bytes, end - start),
    )


def disks_of(ticks: Sequence[Tick]) -> list[DiskRow]:
    hosts = [(tick.time, tick.host) for tick in ticks if tick.host]
    if len(hosts) < 2:
        return []
    seconds, old = hosts[-1][0] - hosts[0][0], {disk.name: disk for disk in hosts[0][1].disks}
    return [
        DiskRow(
            new.name,
            _rise(was.read_bytes, new.read_bytes, seconds),
            _rise(was.written_bytes, new.written_bytes, seconds),
            round(min(1.0, (new.busy - was.busy) / seconds), 3) if new.busy >= was.busy else None,
        )
        for new in hosts[-1][1].disks
        if (was := old.get(new.name))
    ]


def _rise(before: float | None, after: float | None, seconds: float) -> float | None:
    """In a second. A counter that fell was reset or lost a device, so its gain is not known."""
    if before is None or after is None or after < before or not seconds:
        return None
    return round((after - before) / seconds)
