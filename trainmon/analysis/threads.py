"""What the trainer's other Python threads do: hold the GIL, or make its batches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from trainmon.analysis import patterns
from trainmon.analysis.pattern import any_found
from trainmon.analysis.phase_tables import INNERMOST
from trainmon.analysis.profile import Hot, Shares, hot_lines, only, profile_of
from trainmon.analysis.trainer import TrainerTime
from trainmon.origin import origin_of
from trainmon.records.tick import Chunk, Stack, ThreadStacks


@dataclass(frozen=True)
class SideThreads:
    gil: float
    """The share of wall time in which one of them held the GIL."""
    holder: str | None
    holding: list[Hot]
    at_work: Shares
    """Summed over threads, without their waits."""
    exchanging: float
    """The share of wall time in which autograd's threads move gradients between GPUs."""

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


def side_threads(chunks: Sequence[Chunk], trainer: TrainerTime) -> SideThreads:
    gil: Shares = {}
    at_work: Shares = {}
    by_name: dict[str, float] = defaultdict(float)
    for gil_only, shares in ((True, gil), (False, at_work)):
        chosen = [chunk for chunk in chunks if chunk.gil_only == gil_only]
        watched = sum(chunk.end - chunk.start for chunk in chosen)
        for chunk in chosen:
            for thread in filter(lambda each: each.id != trainer.thread_id, chunk.threads):
                for stack, share in _shares(chunk, thread).items():
                    part = share * (chunk.end - chunk.start) / watched
                    shares[stack] = shares.get(stack, 0.0) + part
                    by_name[thread.name] += part * gil_only
    return SideThreads(
        gil=sum(gil.values()),
        holder=max(by_name, key=by_name.__getitem__, default=None) or None,
        holding=hot_lines(gil, trainer.code),
        at_work=only(at_work, lambda stack: not patterns.is_waiting(stack)),
        exchanging=_exchanging([chunk for chunk in chunks if not chunk.gil_only], trainer),
    )


def _exchanging(chunks: Sequence[Chunk], trainer: TrainerTime) -> float:
    def samples(thread: ThreadStacks) -> int:
        exchanges = [any_found(INNERMOST["communication"], stack) for stack in thread.stacks]
        return sum(exchanges[index] for index in thread.order)

    others = ([each for each in c.threads if each.id != trainer.thread_id] for c in chunks)
    seen = sum(max(map(samples, threads), default=0) for threads in others)
    return seen / max(1, sum(chunk.attempts for chunk in chunks))


def _shares(chunk: Chunk, thread: ThreadStacks) -> Shares:
    profile = profile_of([(chunk, thread)], _started_from_python)
    # A thread that lived for part of the chunk has that part of its samples.
    alive = 1.0 if chunk.gil_only else min(1.0, len(thread.order) / max(1, chunk.attempts))
    return {stack: share * alive for stack, share in profile.shares.items()}


def _started_from_python(stack: Stack) -> Stack | None:
    """Autograd's native threads run hooks for the trainer, and compete with nobody."""
    return stack if stack and stack[0].file.endswith("threading.py") else None
