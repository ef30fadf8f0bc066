"""The job runs far more native threads than it has cores, and they get in each other's way."""

from statistics import median

from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.support import Claim, capped_by_gpu, cores, gpu_evidence, waiting_for_cores
from trainmon.units import number, percent

_TOO_MANY = 2.0
_QUEUEING = 0.5


def judge(summary: Summary) -> Claim | None:
    cpu = summary.cpu
    if cpu is None or cpu.queued is None or not cpu.used:
        return None
    counts = [[p.active_threads or 0 for p in tick.processes] for tick in summary.living[1:]]
    threads = median(sum(each) for each in counts)
    processes = median(sum(map(bool, each)) for each in counts)
    # Many processes of one thread each just fill the host.
    if threads < _TOO_MANY * max(cpu.capacity, processes) or cpu.queued < _QUEUEING * cpu.capacity:
        return None
    switches = sum(each.all_wakes or 0 for each in summary.usage) / summary.seconds
    in_kernel = sum(each.system for each in summary.usage) / summary.seconds / cpu.used
    cost = capped_by_gpu(summary, waiting_for_cores(summary, cpu))
    each = max(1, int(cpu.capacity / processes))
    return Claim(
        kind="oversubscription",
        summary=f"{threads:.0f} threads compete for {cores(cpu.capacity)}.",
        cost=cost,
        margin=0.03,
        speedup=gain(summary, cost, 0.1),
        location=None,
        evidence=[
            f"On average {number(cpu.queued)} threads are waiting for a core.",
            f"They are switched in {number(switches)} times a second, and {percent(in_kernel)} of "
            "their CPU time is the kernel's.",
            *gpu_evidence(summary),
        ],
        advice=[
            f"Cap each process: torch.set_num_threads({each}), OMP_NUM_THREADS={each} and, if it "
            "uses OpenCV, cv2.setNumThreads(0).",
        ],
    )
