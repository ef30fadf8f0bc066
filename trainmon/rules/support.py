"""What every rule shares: when a loss is worth reporting, and the words for its evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

from trainmon.analysis.host.cpu import CpuUse
from trainmon.analysis.stacks.profile import Hot
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.schema.report import Action, Kind, Location, Speedup
from trainmon.units import cores_used, counted, percent, speed

WORTH_ACTING = 1 - 1 / 1.1
"""The one threshold: a remedy that surely saves this share of the time gains 10%."""
WORTH_NO_MENTION = 1 - 1 / 1.2
"""A job is healthy if every remedy surely gains under 20%. Between the two, either verdict will do,
and so a finite number of samples settles it."""
WORTH_ADDING = 0.02  # Smaller shares are the loop's own bookkeeping, which has no remedy.
HALVED = 0.5
"""What a remedy removes of work that it makes cheaper, but that the job cannot do without."""
SCHEDULER_ERROR = 0.03  # Its counters are exact, but are not all read at the same moment.
_MARGIN_WITHOUT_STACKS = 0.1  # The scheduler times a sleep well, but not what it was for.


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A rule's answer, with the fields of a `Loss` and of its finding."""

    kind: Kind
    summary: str
    cost: float = 0.0
    margin: float = 0.0
    speedup: Speedup | None = None
    location: Location | None = None
    evidence: list[str]
    advice: Sequence[str | Action]
    """The least work first. Where none gives a gain, the first is taken to remove the cause."""
    removable: float = 1.0
    fails_in: float | None = None
    taken_from: tuple[Kind, ...] = ()
    """Its seconds land on other lines, and so these kinds may price them too."""
    ranks: tuple[int, ...] = ()
    """Of a claim about a whole job, those to blame, the worst first."""

    @property
    def is_sure(self) -> bool:
        saved = self.removable * (self.cost - self.margin)
        return self.fails_in is not None or saved >= WORTH_ACTING


def beyond(usual: float, cost: float) -> float:
    """The part of a cost that a remedy can remove, if every such job loses the `usual` share."""
    return max(0.0, 1 - usual / cost) if cost > 0 else 0.0


def margin_of_share(summary: Summary, share: float) -> float:
    """Of the trainer's time. Without stacks, a sleep may be for something else."""
    return summary.trainer.margin(share) if summary.trainer else _MARGIN_WITHOUT_STACKS


def capped_by_gpu(summary: Summary, share: float) -> float:
    """Host time costs nothing while the GPU works through its queue."""
    return min(share, 1 - (summary.gpu.own_load or 0.0))


def waiting_for_cores(summary: Summary, cpu: CpuUse) -> float:
    """The share of wall time in which the trainer, or a worker that it waits for, lacks a core."""
    # Newer kernels take a throttled task off the run queue, so its wait shows only here.
    throttled = cpu.throttled / (cpu.throttled + cpu.used) if cpu.throttled > 0 else 0.0
    loading = summary.loader.loading
    waiting = loading.trainer_share if loading and loading.workers else 0.0
    queued = (loading.queued or 0.0) * (1 - cpu.queued_for_us) if loading else 0.0
    in_workers = max(queued, throttled)
    stopped = cpu.trainer_running * throttled / (1 - throttled) if throttled < 1 else 1.0
    return waiting * in_workers + min(max(cpu.trainer_queued or 0.0, stopped), 1 - waiting)


def where(hot: Hot) -> str:
    if hot.callee:
        return f"{hot.callee}, called at {hot.location}"
    if hot.location.function == "<module>":
        return f"the code at {hot.location}"
    return f"{hot.location.function}, at {hot.location}"


def mostly(hot: Hot) -> str:
    """A clause to append to a sentence on the time that `hot` is a share of."""
    if hot.share >= 0.5:
        return f", mostly in {where(hot)}"
    if hot.function_share >= 0.5 and hot.location.function != "<module>":
        return f", mostly in {hot.location.function}, whose costliest line is {hot.location}"
    return f", {percent(hot.share)} of that in {where(hot)}"


def time_goes(trainer: TrainerTime) -> str:
    """A sentence to append, with its leading space, or nothing."""
    for hot in trainer.hot()[:1]:
        return f" It spends {percent(hot.share)} of its time in {where(hot)}."
    return ""


def line_shares(lines: list[Hot], of: str, most: int = 3) -> list[str]:
    named = [hot for hot in lines[:most] if hot.share >= 0.05]
    return [f"{percent(hot.share)} of {of} goes to {where(hot)}." for hot in named]


def cores(amount: float) -> str:
    """A measured use, to as many digits as the readings show it."""
    return counted(float(cores_used(amount)), "core")


def workers_set_the_pace(summary: Summary) -> bool:
    loading = summary.loader.loading
    return bool(loading and loading.workers and loading.trainer_share >= WORTH_ACTING)


def gpu_evidence(summary: Summary) -> list[str]:
    gpu = summary.gpu
    if gpu.load and gpu.own_load is None:
        return [f"{gpu.name} is busy {percent(gpu.load)} of the time, perhaps for another job."]
    return [f"{gpu.name} is idle {percent(gpu.idle)} of the time."] if gpu.card else []


def link_evidence(summary: Summary) -> list[str]:
    link = summary.gpu_time.link
    if link is None or link.busy is None:
        return ["The card does not report the traffic on its link."]
    return [
        f"The link carries {speed(link.pcie.received)} in and {speed(link.pcie.sent)} out, of "
        f"about {speed(link.capacity)} each way."
    ]
