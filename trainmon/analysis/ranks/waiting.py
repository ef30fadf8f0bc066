"""How long one rank's training thread sleeps for the others, as its host shows it.

DDP waits inside `backward`, with no frame of its own. There only the scheduler tells a wait from
work: over gloo the thread sleeps on a lock.
"""

from collections.abc import Sequence
from typing import NamedTuple

from trainmon.analysis.gpu.use import GpuUse
from trainmon.analysis.host.usage import Usage
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Shares, margin, only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.frameworks.catalogue import INNERMOST
from trainmon.frameworks.pattern import any_found
from trainmon.schema.samples import Stack
from trainmon.schema.tick import Tick

_NEAR_THE_LEAF = 3  # Frames. A collective has no more than its wrappers beneath it.


class HostWait(NamedTuple):
    share: float
    margin: float
    together: float
    """The part of it in which every other rank on its host waited too."""
    lands: Shares
    """The stacks in which a wait may hide."""


def calls_a_collective(stack: Stack) -> bool:
    """Also within a phase that owns all beneath it, such as validation."""
    return any_found(INNERMOST["communication"], stack[-_NEAR_THE_LEAF:])


def in_collective(stack: Stack, trainer: TrainerTime) -> bool:
    return trainer.phase_of[stack] == "communication" or calls_a_collective(stack)


def host_wait(
    ticks: Sequence[Tick], trainer: TrainerTime, usage: Usage, gpu: GpuUse, gil_lost: float
) -> HostWait:
    open_waits = only(trainer.shares, lambda stack: in_collective(stack, trainer))
    seen = sum(open_waits.values())
    if gpu.computing:
        # Autograd's own threads run backward, so the trainer sleeps through all of it.
        lands = open_waits | trainer.within("backward", "sync", "transfer")
        return HostWait(min(seen, gpu.idle or 0.0), trainer.margin(seen), 1.0, lands)
    lands = open_waits | trainer.within("backward")
    elsewhere = gil_lost + sum(
        share
        for stack, share in trainer.shares.items()
        if stack not in lands and stack[-1].file.endswith("/threading.py")
    )
    on_locks = usage.blocked_on("lock") / usage.seconds
    share = max(seen, min(sum(lands.values()), on_locks - elsewhere))
    waits = [
        w for t in ticks[1:] for w in t.waits if w.pid == usage.latest.pid and w.kind == "lock"
    ]
    looks = sum(wait.count for wait in waits)
    together = sum(wait.count for wait in waits if not wait.peer_busy) / looks if looks else 1.0
    timed = share > seen and not elsewhere and not trainer.share(*patterns.BETWEEN_STEPS)
    # Where it could sleep on nothing else, the scheduler times the wait: half the margin will do.
    return HostWait(share, margin(share, trainer.samples * (4 if timed else 1)), together, lands)
