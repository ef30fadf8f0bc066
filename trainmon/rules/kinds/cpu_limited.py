"""The job is ready to run but is kept off the host's cores: by affinity, a quota or neighbours."""

import math
from typing import NamedTuple

from trainmon.analysis.host.cpu import CpuUse
from trainmon.analysis.stacks.profile import Hot
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.rule import Rule
from trainmon.rules.support import (
    SCHEDULER_ERROR,
    Claim,
    capped_by_gpu,
    cores,
    gpu_evidence,
    waiting_for_cores,
    where,
)
from trainmon.units import amount, core_list, percent

_FULL = 0.8  # Of the cores. With more to spare, a wait is the scheduler's, and no limit's.
_THROTTLED = 0.05  # Seconds in a second. A job within its quota meets it in bursts too.
_REAL_RIVALS = 0.3  # Cores. Daemons take less, and cannot be moved.
_MORE_CPU = {
    "slurm": "Ask Slurm for more cores, with --cpus-per-task={wanted}.",
    "kubernetes": "Raise the pod's CPU limit to {wanted} or more.",
}


class _Limit(NamedTuple):
    sentence: str
    evidence: str
    advice: str
    freed: float
    """The cores that lifting this limit would add. Ranks on the same cores share a rival's."""


def judge(summary: Summary) -> Claim | None:
    cpu = summary.host.cpu
    if cpu is None or cpu.host_cores is None:
        return None
    held_up = waiting_for_cores(summary, cpu)
    wanted = min(cpu.host_cores, math.ceil(cpu.used + max(cpu.queued or 0.0, cpu.throttled)))
    scheduler = summary.host.limits.scheduler if summary.host.limits else None
    limits = filter(None, (_quota(cpu, scheduler), _affinity(cpu, scheduler), _rivals(cpu)))
    limit = max(limits, key=lambda each: each.freed, default=None)
    if limit is None or not cpu.used:
        return None
    cost = capped_by_gpu(summary, min(held_up, limit.freed / (cpu.used + limit.freed)))
    hottest = _hottest(summary, cpu)
    evidence = [
        limit.evidence,
        f"The job gets {cores(cpu.used)}, and waits for one {percent(held_up)} of the time.",
    ]
    if hottest:
        evidence.append(f"Its hottest line is in {where(hottest)}.")
    if summary.loader.loading and summary.loader.loading.workers:
        evidence.append("More workers would only share the same cores.")
    return Claim(
        kind="cpu_limited",
        summary=f"{limit.sentence} It waits for a core {percent(held_up)} of the time.",
        cost=cost,
        margin=SCHEDULER_ERROR,
        speedup=gain(summary, cost, 2 * SCHEDULER_ERROR),
        location=hottest.location if hottest else None,
        evidence=evidence + gpu_evidence(summary),
        advice=[limit.advice.format(wanted=wanted)],
    )


def _quota(cpu: CpuUse, scheduler: str | None) -> _Limit | None:
    if cpu.quota is None or cpu.throttled < _THROTTLED:
        return None
    by_hand = "Raise the quota to {wanted} or more: docker --cpus, or systemd's CPUQuota."
    return _Limit(
        f"The job may use too few cores: a CPU quota holds it to {amount(cpu.quota.cores)} "
        f"of the host's {cpu.host_cores}.",
        f"The cgroup {cpu.quota.cgroup} is throttled for {cpu.throttled:.2f} s each second.",
        _MORE_CPU.get(scheduler or "", by_hand),
        freed=max(0.0, len(cpu.allowed) - cpu.used),
    )


def _affinity(cpu: CpuUse, scheduler: str | None) -> _Limit | None:
    pinned = cpu.worker_cores or cpu.allowed
    outside = (cpu.host_cores or 0) - len(pinned)
    if outside <= 0 or (cpu.busy_on(pinned) or 0.0) < _FULL * len(pinned):
        return None
    who = "job" if pinned == cpu.allowed else "loader"
    by_hand = (
        "Let it use more cores: look for taskset, numactl, docker --cpuset-cpus, "
        "OMP_PROC_BIND or os.sched_setaffinity."
    )
    return _Limit(
        f"The {who} may use too few cores: only {len(pinned)} of the host's {cpu.host_cores}.",
        f"Its CPU affinity is {core_list(pinned)}, and that is "
        f"{percent((cpu.busy_on(pinned) or 0.0) / len(pinned))} busy.",
        _MORE_CPU.get(scheduler or "", by_hand),
        freed=outside,
    )


def _rivals(cpu: CpuUse) -> _Limit | None:
    taken = sum(rival.cores for rival in cpu.rivals)
    if taken < _REAL_RIVALS or (cpu.busy_on(cpu.allowed) or 0.0) < _FULL * len(cpu.allowed):
        return None
    named = ", ".join(f"{r.name} (PID {r.pid}, {cores(r.cores)})" for r in cpu.rivals[:3])
    return _Limit(
        f"Other processes take {taken:.1f} of the job's {cores(len(cpu.allowed))}, "
        f"most of all {cpu.rivals[0].name} (PID {cpu.rivals[0].pid}).",
        f"On the job's cores: {named}.",
        "Move the job or those processes to cores of their own, or to another host.",
        freed=taken * cpu.part,
    )


def _hottest(summary: Summary, cpu: CpuUse) -> Hot | None:
    """The line that takes the most of the job's CPU time, in the trainer or a worker."""
    trainer, loading = summary.trainer, summary.loader.loading
    if trainer is None:
        return None
    in_workers = loading is not None and loading.workers > 0
    computing = [phase for phase in trainer.phases if phase != "data" or not in_workers]
    whole = trainer.share(*computing)
    lines = [(cpu.trainer_running * h.share / whole, h) for h in trainer.hot(*computing) if whole]
    if loading and in_workers:
        lines += [(loading.busy * loading.on_cpu * hot.share, hot) for hot in loading.hot]
    return max(lines, key=lambda line: line[0])[1] if lines else None


RULE = Rule(title="Too few cores", judge=judge)
