"""Disk and network rates, of the host and of the job."""

from collections.abc import Sequence

from trainmon.analysis.usage import Usage, ratio, total
from trainmon.records.report import IoRow
from trainmon.records.tick import Tick


def traffic_of(ticks: Sequence[Tick], usage: Sequence[Usage], seconds: float) -> IoRow:
    job_reads = ratio(total(each.read_bytes for each in usage), seconds)
    hosts = [(tick.time, tick.host) for tick in ticks if tick.host]
    if len(hosts) < 2:
        return IoRow(_whole(job_reads), None, None, None, None, None)
    (start, before), (end, after) = hosts[0], hosts[-1]
    old = {disk.name: disk for disk in before.disks}
    disks = [(old[disk.name], disk) for disk in after.disks if disk.name in old]

    def rate(amount: float | None) -> float | None:
        # A counter that fell was reset or lost a device, so its gain is not known.
        return None if amount is None or amount < 0 else _whole(amount / (end - start))

    busiest = max((new.busy - was.busy for was, new in disks), default=None)
    return IoRow(
        job_read_bytes_per_second=_whole(job_reads),
        disk_read_bytes_per_second=rate(total(n.read_bytes - w.read_bytes for w, n in disks)),
        disk_write_bytes_per_second=rate(
            total(n.written_bytes - w.written_bytes for w, n in disks)
        ),
        disk_busy=None
        if busiest is None
        else round(min(1.0, max(0.0, busiest) / (end - start)), 3),
        network_in_bytes_per_second=rate(after.received_bytes - before.received_bytes),
        network_out_bytes_per_second=rate(after.sent_bytes - before.sent_bytes),
    )


def _whole(rate: float | None) -> float | None:
    return None if rate is None else round(rate)
