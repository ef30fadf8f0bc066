"""Another thread holds the GIL while the trainer wants it."""

from trainmon.analysis.host.usage import Usage
from trainmon.analysis.loader.loading import PIN_THREAD
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import margin as margin_of
from trainmon.analysis.stacks.profile import only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, line_shares, where
from trainmon.rules.worker_advice import no_pinning
from trainmon.units import percent


def judge(summary: Summary) -> Claim | None:
    trainer, threads, usage = summary.trainer, summary.side_threads, summary.host.trainer_usage
    if trainer is None or threads is None or usage is None or not threads.gil:
        return None
    replicas = sum(only(trainer.shares, patterns.PARALLEL_APPLY.found_in).values())
    data_parallel = replicas > 0 and threads.gil >= replicas / 2
    wanting = replicas if data_parallel else _asleep_in_plain_code(summary, trainer, usage)
    cost = capped_by_gpu(summary, min(threads.gil, wanting))
    surely_held = threads.gil - margin_of(threads.gil, trainer.gil_samples)
    margin = max(trainer.margin(cost), cost - surely_held)
    hottest = threads.holding[0] if threads.holding else None
    who = f"Thread {threads.holder}" if threads.holder else "Another thread"
    if data_parallel:
        who = "DataParallel's threads take turns, and one"
        advice = "Run one process for each GPU, with DistributedDataParallel, and split the batch."
    else:
        advice = "Move that thread's work to a process, or into calls that release the GIL."
    expected = gain(summary, cost if data_parallel else max(cost, wanting), margin, beside=True)
    pins = sum(only(threads.at_work, PIN_THREAD.found_in).values()) >= threads.gil / 2
    unpinned = no_pinning(summary, narrowed(summary, expected)) if pins else []
    return Claim(
        kind="gil_contention",
        summary=f"{who} holds the GIL {percent(threads.gil)} of the time"
        + (f", in {where(hottest)}." if hottest else "."),
        cost=cost,
        margin=margin,
        speedup=expected,
        location=hottest.location if hottest else None,
        evidence=[
            f"The trainer sleeps {percent(wanting)} of the time on lines that wait for no I/O.",
            *line_shares(threads.holding, "the time"),
            *gpu_evidence(summary),
        ],
        advice=unpinned or [advice],
        taken_from=("costly_code",),
    )


def _asleep_in_plain_code(summary: Summary, trainer: TrainerTime, usage: Usage) -> float:
    """The GIL is a futex. So are queues and joins, but those have frames."""
    on_a_futex = usage.blocked_on("lock") / usage.seconds
    on_purpose = only(
        trainer.shares,
        lambda stack: (
            (patterns.is_waiting(stack) and stack[-1].name != "select")
            or (summary.gpu.computing and trainer.phase_of[stack] == "backward")
        ),
    )
    return max(0.0, on_a_futex - sum(on_purpose.values()))


RULE = Rule(title="Another thread holds the GIL", judge=judge)
