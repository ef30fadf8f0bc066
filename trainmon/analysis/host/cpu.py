"""The cores that the job may use, the cores that it gets, and who has the rest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from trainmon.analysis.host.usage import Usage, ratio, total
from trainmon.schema.tick import Quota, Tick


@dataclass(frozen=True)
class Rival:
    pid: int
    name: str
    cores: float


@dataclass(frozen=True)
class CpuUse:
    """Amounts are in cores, averaged over the window."""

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
        return max(
            0.0, min(idle, self.quota.cores - self.used - self.peers) if self.quota else idle
        )


def cpu_use(ticks: Sequence[Tick], usage: Sequence[Usage], seconds: float) -> CpuUse | None:
    trainer = next((each for each in usage if each.role == "trainer"), None)
    if trainer is None or not trainer.latest.cores:
        return None
    worker_cores = {core for each in usage if each.role == "worker" for core in each.latest.cores}
    allowed = tuple(sorted({*trainer.latest.cores, *worker_cores}))
    quotas = [(tick.time, tick.limits.quota) for tick in ticks if tick.limits and tick.limits.quota]
    throttled = None
    if quotas and quotas[0][1].cgroup == quotas[-1][1].cgroup:
        throttled = ratio(
            quotas[-1][1].throttled - quotas[0][1].throttled, quotas[-1][0] - quotas[0][0]
        )
    return CpuUse(
        used=sum(each.cpu for each in usage) / seconds,
        queued=ratio(total(each.all_queued for each in usage), seconds),
        allowed=allowed,
        worker_cores=tuple(sorted(worker_cores)),
        core_busy=_core_busy(ticks, seconds),
        quota=quotas[-1][1] if quotas else None,
        throttled=throttled or 0.0,
        rivals=_rivals(ticks),
        trainer_running=trainer.running / trainer.seconds,
        trainer_queued=ratio(trainer.queued, trainer.seconds),
        peers=_peers(ticks),
    )


def _peers(ticks: Sequence[Tick]) -> float:
    used = [(tick.time, tick.peers.cpu_time) for tick in ticks if tick.peers]
    return (ratio(used[-1][1] - used[0][1], used[-1][0] - used[0][0]) or 0.0) if used else 0.0


def _core_busy(ticks: Sequence[Tick], seconds: float) -> dict[int, float]:
    """Without trainmon's own load, which goes away when it does."""
    hosts = [(tick.time, tick.host.core_busy) for tick in ticks if tick.host]
    if len(hosts) < 2:
        return {}
    (start, before), (end, after) = hosts[0], hosts[-1]
    busy = {core: (after[core] - before[core]) / (end - start) for core in after if core in before}
    own = (ticks[-1].own_cpu_time - ticks[0].own_cpu_time) / seconds
    # The scheduler places our short bursts on the least busy cores.
    for core in sorted(busy, key=busy.__getitem__):
        ours = min(own, busy[core])
        busy[core], own = min(1.0, busy[core] - ours), own - ours
    return busy


def _rivals(ticks: Sequence[Tick]) -> list[Rival]:
    """Averaged over the scans, which cover only the time in which the job queued."""
    scans = [tick.neighbours for tick in ticks[1:] if tick.neighbours]
    seconds = sum(scan[0].seconds for scan in scans)
    used: dict[tuple[int, str], float] = defaultdict(float)
    for each in (neighbour for scan in scans for neighbour in scan):
        used[each.pid, each.name] += each.cpu_time
    rivals = (Rival(pid, name, time / seconds) for (pid, name), time in used.items())
    return sorted(rivals, key=lambda rival: -rival.cores)
