"""What the trainer's other Python threads do: hold the GIL, or make its batches."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Hot, Shares, gil_profile_of, hot_lines
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.origin import origin_of
from trainmon.schema.samples import GilHolder, GilProfile, Stack, Track


@dataclass(frozen=True)
class SideThreads:
    gil: float
    """The share of wall time in which one of them held the GIL."""
    holder: str | None
    holding: list[Hot]
    at_work: Shares
    """Summed over threads, without their waits."""

    @property
    def making_batches(self) -> Shares:
        """The work of the busiest thread function. A monitor that sleeps in a loop shows too."""
        by_target: dict[Stack, Shares] = defaultdict(dict)
        for stack, share in self.at_work.items():
            own = [frame for frame in stack if origin_of(frame.file) in ("user", "library")]
            if own and not patterns.AWAIT_WORKERS.found_in(stack):
                by_target[(replace(own[0], line=0),)][stack] = share
        # One that never leaves its line is asleep there, unless it is the only one.
        return max(by_target.values(), key=lambda s: (len(s) > 1, sum(s.values())), default={})


def side_threads(
    tracks: Sequence[Track], gil: Sequence[GilProfile], trainer: TrainerTime
) -> SideThreads:
    def competes(holder: GilHolder) -> bool:
        return holder.thread != trainer.thread_id and _started_from_python(holder.stack)

    by_name: Counter[str] = Counter()
    for holder in filter(competes, (holder for each in gil for holder in each.holders)):
        by_name[holder.name] += holder.reads
    holding = gil_profile_of(gil, competes).shares
    watched = sum(track.seconds for track in trainer.tracks)
    at_work: Shares = defaultdict(float)
    for track in (each for each in tracks if each.thread != trainer.thread_id):
        for stack, seconds in track.totals:
            if _started_from_python(stack) and not patterns.is_waiting(stack):
                at_work[stack] += seconds / watched
    return SideThreads(
        gil=sum(holding.values()),
        holder=max(by_name, key=by_name.__getitem__, default=None) or None,
        holding=hot_lines(holding, trainer.code),
        at_work=dict(at_work),
    )


def _started_from_python(stack: Stack) -> bool:
    """Autograd's native threads run hooks for the trainer, and compete with nobody."""
    return bool(stack) and stack[0].file.endswith("threading.py")
