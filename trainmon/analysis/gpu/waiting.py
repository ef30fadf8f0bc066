"""Divides the trainer's time at syncs and copies into waiting, copying and loss.

Time on a sync mostly measures earlier GPU work. Its cost is the idle time that overlap would fill.
"""

from typing import NamedTuple

from trainmon.analysis.gpu.effort import without_kernels
from trainmon.analysis.gpu.pcie import PcieUse
from trainmon.analysis.gpu.use import GpuUse
from trainmon.analysis.stacks.patterns import BETWEEN_STEPS
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.schema.tick import NON_BLOCKING

_SATURATED = 0.8  # Of a link. Its counter is read for moments, so a full one shows gaps too.
_PAGEABLE = 0.2  # The least of a link's speed that large copies from pageable memory reach.


class Waiting(NamedTuple):
    """Shares of wall time."""

    copying: float
    copying_margin: float
    for_kernels: float
    fillable: float
    """The GPU idles while the trainer runs the step's own code."""

    @property
    def cost(self) -> float:
        return max(0.0, min(self.for_kernels, self.fillable))


def counts_as_load(gpu: GpuUse, link: PcieUse) -> bool:
    """The link is busy for longer than the card idles, so its idle time is no bound on copying."""
    return (gpu.idle or 0.0) < _SATURATED * (link.busy or 0.0) - link.margin


def waiting_of(trainer: TrainerTime, gpu: GpuUse, link: PcieUse | None) -> Waiting | None:
    if gpu.idle is None or not gpu.computing:
        return None
    in_step = gpu.idle - trainer.share(*BETWEEN_STEPS)
    at_copies, at_either = trainer.share("transfer"), trainer.share("sync", "transfer")
    # A copy can wait for kernels only while some run. The rest of its time is the copy itself.
    copying, margin = max(0.0, at_copies - (1 - gpu.idle)), trainer.margin(at_copies)
    if link and link.busy and gpu.card and not gpu.card.shared:
        copies = trainer.hot("transfer")
        blocking = (hot.share for hot in copies if NON_BLOCKING not in (hot.operation or ""))
        # Copies on another stream are free while they overlap kernels, until they fill the link.
        on_the_link = min(link.busy, max(sum(blocking), min(in_step, at_either)))
        on_the_link = link.busy if link.busy >= _SATURATED and not gpu.with_peers else on_the_link
        if on_the_link > copying:
            copying, margin = on_the_link, link.margin
        if counts_as_load(gpu, link) and not gpu.with_peers:
            quiet = min(gpu.idle + without_kernels(gpu.card), link.busy / _PAGEABLE)
            if min(quiet, at_copies) > copying:
                copying, margin = min(quiet, at_copies), trainer.margin(at_copies)
    return Waiting(copying, margin, max(0.0, at_either - copying), in_step - copying)
