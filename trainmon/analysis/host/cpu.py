"""The cores that the job may use, the cores that it gets, and who has the rest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from trainmon.analysis.host.usage import Usage, ratio, total
from trainmon.schema.tick import Quota, Tick

_OUR_PROGRAMS = ("trainmon", "py-spy")


class Rival(NamedTuple):
    pid: int
    name: str
    cores: float


@dataclass(frozen=True)
class CpuUse:
    """Amounts are in cores, averaged over the window, as they would be without trainmon."""

    used: float
    queued: float | None
    allowed: tuple[int, ...]
    """The cores that the trainer or any worker may run on."""
    worker_cores: tuple[int, ...]
    core_busy: dict[int, float]
    quota: Quota | None
    throttled: float
    rivals: list[Rival]
    trainer_running: float
    trainer_queued: float | None
    peers: float
    """What the job's other ranks use of the same cores."""
    ours: float
    """What trainmon takes of them."""
    queued_for_us: float
    """The part of the job's waits for a core that this brings about."""

    @property
    def host_cores(self) -> int | None:
        return len(self.core_busy) or None

    @property
    def capacity(self) -> float:
        return min(len(self.allowed), self.quota.cores) if self.quota else len(self.allowed)

    @property
    def part(self) -> float:
        """Its part of what all ranks use."""
        return self.used / (self.used + self.peers) if self.peers else 1.0

    def busy_on(self, cores: Sequence[int]) -> float | None:
        return total(self.core_busy.get(core) for core in cores)

    @property
    def idle(self) -> float:
        """What one more worker could use."""
        cores = self.worker_cores or self.allowed
        busy = self.busy_on(cores)
        idle = len(cores) - (self.used if busy is None else busy)
        within_quota = self.quota.cores - self.used - self.peers if self.quota else idle
        return max(0.0, min(idle, within_quota))


def cpu_use(ticks: Sequence[Tick], usage: Sequence[Usage], seconds: float) -> CpuUse | None:
    trainer = next((each for each in usage if each.role == "trainer"), None)
    if trainer is None or not trainer.latest.cores:
        return None
    worker_cores = {core for each in usage if each.role == "worker" for core in each.latest.cores}
    allowed = tuple(sorted({*trainer.latest.cores, *worker_cores}))
    used, peers, rivals = sum(each.cpu for each in usage) / seconds, _peers(ticks), _rivals(ticks)
    # A second trainmon, or the screen of this one, shows as a neighbour.
    own = (own_cpu(ticks) or 0.0) + sum(r.cores for r in rivals if r.name in _OUR_PROGRAMS)
    rivals = [each for each in rivals if each.name not in _OUR_PROGRAMS]
    busy = _core_busy(ticks)
    on_its_cores = sum(busy.get(core, 0.0) for core in allowed)
    unexplained = on_its_cores - used - peers - sum(each.cores for each in rivals)
    ours = min(own, max(0.0, unexplained))
    # Without us, the job would get its part of what we take.
    regained = ours * used / max(used, on_its_cores - ours) if used else 0.0
    queued = ratio(total(each.all_queued for each in usage), seconds)
    for_us = min(1.0, regained / queued) if queued else 0.0
    trainer_queued = ratio(trainer.queued, trainer.seconds)
    quota, throttled = _throttling(ticks, used + peers, own)
    return CpuUse(
        used=used,
        queued=queued and queued * (1 - for_us),
        allowed=allowed,
        worker_cores=tuple(sorted(worker_cores)),
        core_busy=_without(own, busy),
        quota=quota,
        throttled=throttled,
        rivals=rivals,
        trainer_running=trainer.running / trainer.seconds,
        trainer_queued=trainer_queued and trainer_queued * (1 - for_us),
        peers=peers,
        ours=ours,
        queued_for_us=for_us,
    )


def own_cpu(ticks: Sequence[Tick]) -> float | None:
    """The cores that trainmon uses. A collector that has reconnected counts from zero again."""
    used = (max(0.0, b.own_cpu_time - a.own_cpu_time) for a, b in pairwise(ticks))
    return ratio(sum(used), ticks[-1].time - ticks[0].time)


def _throttling(ticks: Sequence[Tick], used: float, own: float) -> tuple[Quota | None, float]:
    quotas = [(tick.time, tick.limits.quota) for tick in ticks if tick.limits and tick.limits.quota]
    if not quotas:
        return None, 0.0
    (start, first), (end, quota) = quotas[0], quotas[-1]
    if first.cgroup != quota.cgroup or not used or end == start:
        return quota, 0.0
    throttled = (quota.throttled - first.throttled) / (end - start)
    # In the job's container, we use what it leaves of the quota, and are throttled along with it.
    ours = min(own, max(0.0, quota.cores - used))
    return quota, max(0.0, throttled * used / (used + ours) - ours)


def _peers(ticks: Sequence[Tick]) -> float:
    used = [(tick.time, tick.peers.cpu_time) for tick in ticks if tick.peers]
    return (ratio(used[-1][1] - used[0][1], used[-1][0] - used[0][0]) or 0.0) if used else 0.0


def _core_busy(ticks: Sequence[Tick]) -> dict[int, float]:
    hosts = [(tick.time, tick.host.core_busy) for tick in ticks if tick.host]
    if len(hosts) < 2:
        return {}
    (start, before), (end, after) = hosts[0], hosts[-1]
    return {core: (after[core] - before[core]) / (end - start) for core in after if core in before}


def _without(own: float, busy: dict[int, float]) -> dict[int, float]:
    """The scheduler places our short bursts on the least busy cores."""
    left = dict(busy)
    for core in sorted(busy, key=busy.__getitem__):
        left[core] = min(1.0, max(0.0, busy[core] - own))
        own = max(0.0, own - busy[core])
    return left


def _rivals(ticks: Sequence[Tick]) -> list[Rival]:
    """Averaged over the scans, which cover only the time in which the job queued."""
    scans = [tick.neighbours for tick in ticks[1:] if tick.neighbours]
    seconds = sum(scan[0].seconds for scan in scans)
    used: dict[tuple[int, str], float] = defaultdict(float)
    for each in (neighbour for scan in scans for neighbour in scan):
        used[each.pid, each.name] += each.cpu_time
    rivals = (Rival(pid, name, time / seconds) for (pid, name), time in used.items())
    return sorted(rivals, key=lambda rival: -rival.cores)
