"""A loop that goes round and round, busily or with sleeps, while no work advances."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from trainmon.analysis.hangs.standstill import (
    BUSY,
    WORTH_REMEMBERING,
    Stays,
    ThreadState,
    last_moves,
    patience_at,
    threads_since,
)
from trainmon.analysis.host.memory import SMALLEST_GAIN
from trainmon.analysis.stacks.code import LoopAt
from trainmon.analysis.stacks.profile import Shares
from trainmon.analysis.stacks.trainer import PhaseSample, TrainerTime
from trainmon.analysis.steps.pace import Pace
from trainmon.schema.progress import STEP_NAMES
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import Tick

_NEARLY_ALL = 0.9  # The rest is the start of the step that entered the loop, and torn samples.
_MOVING_DATA = 20_000.0  # Bytes a second. A loop that only logs its retries writes less.
_MANY_STEPS = 20  # A solver may need ten times its usual turns for a hard batch.
_LONG_BY_NATURE = ("validation", "rollout", "generation", "checkpoint", "compile")


@dataclass(frozen=True)
class Spin:
    loop: LoopAt
    stack: Stack
    site: Frame
    since: float
    seconds: float
    overdue: bool
    """It has lasted too long to be a step or a known pause, and nothing comes of it."""
    busy: bool
    step_seconds: float | None


def spin_of(
    ticks: Sequence[Tick],
    trainer: TrainerTime,
    pace: Pace,
    longest: Stays,
    earlier: Spin | None,
    on_gpu: bool,
) -> Spin | None:
    newest_first = reversed(trainer.timeline)
    samples = list(takewhile(lambda s: s.phase not in ("backward", "optimizer"), newest_first))
    since = max(samples[-1].start, pace.still_since or 0.0) if samples else 0.0
    if not samples or samples[0].end - since < WORTH_REMEMBERING:
        return None
    samples = [each for each in samples if each.end > since]
    shares = trainer.shares_of(samples)
    stack = max(shares, key=shares.__getitem__)
    loop = _loop_around(stack, shares, trainer)
    if loop is None or _counts_on(ticks, loop, since):
        return None
    own, others = threads_since(since, ticks, trainer.thread_id)
    busy = own is not None and own.usage.cpu >= BUSY * own.usage.seconds
    if own is None or not (busy or own.kind == "sleep"):
        return None
    step = _step_seconds(ticks, trainer, pace, since)
    if earlier and earlier.loop == loop:
        step = earlier.step_seconds
        since = min(since, earlier.since) if since <= trainer.timeline[0].start + 1 else since
    seconds = ticks[-1].time - since
    fruitless = not (any(each.works for each in others) or _gathers(ticks, since, own))
    overdue = fruitless and seconds >= patience_at(loop, longest)
    if on_gpu or (busy and _computes(samples, shares, trainer)):
        # Tensor operations may be one long step, or a pause that ends by itself.
        far_too_long = step is not None and seconds >= _MANY_STEPS * step
        overdue &= far_too_long and trainer.phase_of[stack] not in _LONG_BY_NATURE
        overdue &= _goes_round(loop, samples, trainer)
    return Spin(loop, stack, trainer.site_of[stack], since, seconds, overdue, busy, step)


def steps_done(ticks: Sequence[Tick], trainer: TrainerTime) -> int:
    """By the highest counter, which may be that of a resumed run."""
    loops = {(at.file, at.loop.line) for at in trainer.step_loops}
    counters = (c for tick in ticks for each in tick.progress.counters for c in each.counters)
    counts = (
        each.value
        for each in counters
        if each.name in STEP_NAMES or each.kind == "optimizer" or (each.file, each.line) in loops
    )
    return max(counts, default=0)


def _loop_around(stack: Stack, shares: Shares, trainer: TrainerTime) -> LoopAt | None:
    """The innermost that has no set end, takes no steps, and holds nearly all of the time."""
    training = trainer.step_loops | trainer.reader.roles.training_loops
    for at in reversed(trainer.code.loops(stack)):
        if at not in training and (at.loop.endless or at.loop.conditional):
            within = sum(share for each, share in shares.items() if at in trainer.code.loops(each))
            if within >= _NEARLY_ALL * sum(shares.values()):
                return None if at.loop.does in ("rollout", "generation") else at
    return None


def _counts_on(ticks: Sequence[Tick], loop: LoopAt, since: float) -> bool:
    """An endless loop's count of its own turns is no progress. The batches that it draws are."""
    own_turns = (loop.file, loop.loop.line) if loop.loop.endless else None
    return any(
        time > since + 1 and (counter.loader or (counter.file, counter.line) != own_turns)
        for counter, time in last_moves(ticks)
    )


def _computes(samples: list[PhaseSample], shares: Shares, trainer: TrainerTime) -> bool:
    held = sum((trainer.gil or {}).get(each, 0.0) for each in shares)
    in_model = sum(each.end - each.start for each in samples if each.phase == "forward")
    return held < sum(shares.values()) / 2 or in_model > (samples[0].end - samples[-1].start) / 2


def _goes_round(loop: LoopAt, samples: list[PhaseSample], trainer: TrainerTime) -> bool:
    """It comes back to its lines, and so is not just around one long call."""
    frames = (f for each in samples for f in each.stack if loop in trainer.code.loops_at(f))
    visits = Counter(frame for frame, _ in groupby(frames))
    on_one_line = loop.loop.endless and trainer.site_of[samples[0].stack] in visits
    return on_one_line or max(visits.values()) > 1


def _step_seconds(
    ticks: Sequence[Tick], trainer: TrainerTime, pace: Pace, since: float
) -> float | None:
    """Of the steps before the loop. If none was watched, the job's age bounds them."""
    if pace.still_since is None or ticks[-1].trainer is None:
        return None  # Without a counter, steps may pass between the samples.
    if pace.count and pace.count.steps:
        return (since - pace.count.course[0][0]) / pace.count.steps
    done = steps_done(ticks, trainer)
    return (since - ticks[-1].trainer.started) / done if done else None


def _gathers(ticks: Sequence[Tick], since: float, own: ThreadState) -> bool:
    moved = (own.usage.read_bytes or 0) + (own.usage.written_bytes or 0)
    memory = [tick.trainer.memory for tick in ticks if tick.trainer and tick.time >= since]
    # Temporary tensors come and go, so a few readings at either end must agree.
    gained = min(memory[-3:], default=0) - max(memory[:3], default=0)
    return moved >= _MOVING_DATA * own.usage.seconds or gained >= SMALLEST_GAIN
