"""A loop that goes round and round, busily or with sleeps, while no work advances."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from trainmon.analysis.hangs.standstill import PATIENCE, ThreadState, thread_states
from trainmon.analysis.stacks.code import LoopAt
from trainmon.analysis.stacks.patterns import MODEL_PHASES
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import series_of
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import Tick

_NEARLY_ALL, _INTERPRETING, _BUSY = 0.9, 0.5, 0.3
_MOVING_DATA, _FILLING_MEMORY = 20_000.0, 8 << 20
_LATELY = 0.5


@dataclass(frozen=True)
class Spin:
    loop: LoopAt
    site: Frame
    stack: Stack
    since: float
    seconds: float
    trainer: ThreadState
    busy: bool


def spin_of(
    ticks: Sequence[Tick], trainer: TrainerTime, counted: float | None, earlier: Spin | None
) -> Spin | None:
    """`counted` is when a counter of the step loops last moved."""
    samples = list(takewhile(lambda s: s.phase not in MODEL_PHASES, reversed(trainer.timeline)))
    if not samples or (since := max(samples[-1].start, counted or 0.0)) > samples[0].end - 3:
        return None
    shares = trainer.shares_of(each for each in samples if each.end > since)
    within: dict[LoopAt, float] = defaultdict(float)
    for stack, share in shares.items():
        for at in set(trainer.code.loops(stack)):
            within[at] += share / sum(shares.values())
    stack = max(shares, key=shares.__getitem__)
    around = [
        at
        for at in trainer.code.loops(stack)
        if within[at] >= _NEARLY_ALL and not at.loop.trains and at not in trainer.step_loops
    ]
    loop = next((at for at in around[::-1] if at.loop.endless or at.loop.conditional), None)
    if loop is None or loop.loop.does in ("rollout", "generation"):
        return None
    recent = [tick for tick in ticks if tick.time >= since - _LATELY]
    if earlier and earlier.loop == loop and since <= trainer.timeline[0].start + 1:
        since = min(since, earlier.since)
    if ticks[-1].time - since < PATIENCE or _counts_on(recent, loop, since):
        return None
    states = thread_states(recent, trainer.thread_id)
    own = next((each for each in states if each.usage.role == "trainer"), None)
    if (
        own is None
        or any(each.works for each in states if each is not own)
        or _gathers(recent, own)
    ):
        return None
    busy = own.usage.cpu >= _BUSY * own.usage.seconds
    held = sum((trainer.gil or {}).get(each, 0.0) for each in shares)
    if busy and held < _INTERPRETING * sum(shares.values()):
        return None  # Native work may be one long step.
    if not busy and own.kind != "sleep":
        return None
    return Spin(loop, trainer.site_of[stack], stack, since, ticks[-1].time - since, own, busy)


def _counts_on(ticks: Sequence[Tick], loop: LoopAt, since: float) -> bool:
    """An endless loop's count of its own turns is no progress."""
    return any(
        len({each.value for at, each in series.readings.items() if series.times[at] >= since}) > 1
        for series in series_of(ticks)
        if not (loop.loop.endless and (series.latest.file, series.latest.line) == _place(loop))
    )


def _place(at: LoopAt) -> tuple[str, int]:
    return at.file, at.loop.line


def _gathers(ticks: Sequence[Tick], own: ThreadState) -> bool:
    usage = own.usage
    moved = (usage.read_bytes or 0) + (usage.written_bytes or 0)
    memory = [tick.trainer.memory for tick in ticks if tick.trainer]
    return moved >= _MOVING_DATA * usage.seconds or memory[-1] - memory[0] >= _FILLING_MEMORY
