"""The job runs far more native threads than it has cores, and they get in each other's way."""

import math
from statistics import median

from trainmon.analysis.loader.loading import MUCH_SENDING
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain, speedup
from trainmon.rules.rule import Rule
from trainmon.rules.support import (
    SCHEDULER_ERROR,
    Claim,
    capped_by_gpu,
    gpu_evidence,
    waiting_for_cores,
)
from trainmon.units import counted, number, percent

_TOO_MANY = 2  # Threads a core. A well-set job has a helper thread beside each that computes.
_IN_POOLS = 0.3  # Of the CPU time. Feeder threads take less.
_SWITCH_COST = 6e-6  # Seconds for the barrier and the cold cache. The kernel's part is measured.
_MOST_LOST = 0.95  # The job does advance, so some of its time is work.


def judge(summary: Summary) -> Claim | None:
    cpu, usage = summary.host.cpu, summary.host.usage
    if cpu is None or cpu.queued is None or not cpu.used:
        return None
    counts = [[p.active_threads or 0 for p in tick.processes] for tick in summary.living[1:]]
    threads = median(sum(each) for each in counts)
    processes = median(sum(map(bool, each)) for each in counts)
    # Ranks that share cores each have a part of them.
    capacity, idle = cpu.capacity * cpu.part, max(0.0, cpu.idle - cpu.ours) * cpu.part
    if threads <= _TOO_MANY * math.ceil(round(capacity, 1)) or cpu.queued < capacity / 2:
        return None
    # Many workers of one thread each just fill the host, and so do their feeder threads.
    in_pools = 1 - sum(each.running for each in usage) / summary.seconds / cpu.used
    if in_pools < _IN_POOLS or summary.loader.workers.sending >= MUCH_SENDING:
        return None
    if _only_the_trainer_has_a_pool(summary, math.ceil(round(capacity, 1))):
        return None
    switches = sum(each.all_wakes or 0 for each in usage) / summary.seconds
    in_kernel = sum(each.system for each in usage) / summary.seconds
    # Threads that sleep at a barrier leave cores idle. Those that spin there look like work.
    seen = min(_MOST_LOST, (idle + in_kernel + _SWITCH_COST * switches) / (idle + cpu.used))
    least = capped_by_gpu(summary, seen)
    most = max(least, capped_by_gpu(summary, waiting_for_cores(summary, cpu)))
    low, high = (gain(summary, each, SCHEDULER_ERROR) for each in (least, most))
    cap = max(1, int(round(capacity, 1) / processes))
    return Claim(
        kind="oversubscription",
        summary=f"{threads:.0f} threads compete for {counted(cpu.capacity, 'core')}"
        + (", beside those of the other ranks." if cpu.peers else "."),
        cost=(least + most) / 2,
        margin=SCHEDULER_ERROR,
        speedup=speedup(low.low, high.high),
        evidence=[
            f"On average {number(cpu.queued)} threads are waiting for a core, and they are "
            f"switched in {number(switches)} times a second.",
            f"Switching and idling take {percent(seen)} of the cores. Spinning cannot be told "
            "from work, so the loss may be far higher.",
            *gpu_evidence(summary),
        ],
        advice=[
            f"Cap each process: torch.set_num_threads({cap}), OMP_NUM_THREADS={cap} and, if it "
            "uses OpenCV, cv2.setNumThreads(0).",
        ],
    )


def _only_the_trainer_has_a_pool(summary: Summary, cores: int) -> bool:
    """And that fits the cores. It is then the workers that are too many, not the threads."""
    workers = summary.loader.workers.group
    used = sum(each.cpu for each in workers)
    in_pools = used - sum(each.running for each in workers)
    own = [t.trainer.active_threads or 0 for t in summary.living[1:] if t.trainer]
    return bool(own and used) and median(own) <= cores and in_pools < _IN_POOLS * used


RULE = Rule(title="Too many threads", judge=judge)
