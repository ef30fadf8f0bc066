"""Which of the job's counters belong to the loops that drive training."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import LoopAt
from trainmon.analysis.stacks.profile import Shares
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.steps.counters import Series
from trainmon.origin import origin_of
from trainmon.schema.progress import STEP_NAMES
from trainmon.schema.report import Phase
from trainmon.schema.samples import Stack

_RARELY = 0.15  # Of a phase. A torn sample may put the call on any line, but less often.


@dataclass(frozen=True)
class StepLoop:
    """One of the loops around a step."""

    counters: list[Series]
    """Those that rise by one a turn, its iterator first."""
    loaders: list[Series]
    """Those that feed it, perhaps not one for one."""
    trains: bool
    is_own: bool = False
    takes_batches: bool = False
    """Its header takes them from a loader."""
    updates: bool = False
    """The optimizer runs in it, so it is no mere accumulation of gradients."""
    is_epochs: bool = False
    """The steps are made in a loop within it, which the job has not been seen in."""


def step_loops_of(
    trainer: TrainerTime, series: Sequence[Series], other_framework: bool = False
) -> list[StepLoop]:
    """Outermost first. With an `other_framework` there is no backward, and a loader has to tell."""
    series = [each for each in series if not each.latest.aside]
    if framework := [each for each in series if each.latest.kind == "framework"]:
        return [StepLoop(framework[::-1], [], trains=True, takes_batches=True)]
    at_loop: dict[tuple[str, int], list[Series]] = defaultdict(list)
    for each in series:
        at_loop[each.latest.file, each.latest.line].append(each)
    stepping, updating = _loops_around(trainer, "backward"), _loops_around(trainer, "optimizer")

    def learns(at: LoopAt) -> bool:
        own = at_loop[at.file, at.loop.line]
        if other_framework:
            return any(each.latest.loader for each in own)
        return at.loop.trains or at in stepping | updating or any(each.learns for each in own)

    stack, loops = _training_stack(trainer, learns)
    fetching, levels = _fetching(trainer), []
    for at in loops:
        own = at_loop[at.file, at.loop.line]
        counters = _training([each for each in own if each.latest.kind != "loader"], trainer)
        has_loader = any(each.latest.loader for each in counters)
        takes_batches = has_loader or (at.file, at.loop.line) in fetching
        level = StepLoop(
            counters=counters,
            loaders=[each for each in own if each.latest.kind == "loader"],
            trains=learns(at),
            is_own=origin_of(at.file) == "user",
            takes_batches=takes_batches,
            updates=at in updating,
            is_epochs=at.loop.nests and at not in stepping and not takes_batches,
        )
        levels.append(level)
    if innermost := _without_source(trainer, stack, series):
        return [*(level for level in levels if level.counters), *innermost]
    return levels


def _training_stack(
    trainer: TrainerTime, learns: Callable[[LoopAt], bool]
) -> tuple[Stack, list[LoopAt]]:
    """A stack from within a step, and those of its loops that drive training."""
    if stack := _usual(trainer, "backward"):
        return stack, _without_a_solvers(trainer, trainer.code.loops(stack))
    # On a GPU, backward may return too soon to be sampled. A job that hangs never gets there.
    # The source is the better witness: the optimizer may be called from a further loop.
    shown = any(at.loop.trains and not at.loop.nests for at in trainer.step_loops)
    drives = (lambda at: at.loop.trains) if shown else learns
    around = {each: list(filter(drives, trainer.code.loops(each))) for each in trainer.shares}

    def merit(stack: Stack) -> tuple[bool, int, float]:
        # A generator that feeds the steps has loops of its own.
        is_in_a_step = bool(around[stack]) and trainer.phase_of[stack] not in ("data", "validation")
        return is_in_a_step, len(around[stack]), trainer.shares[stack]

    stack = max(around, key=merit)
    if around[stack]:
        loops = trainer.code.loops(stack)
        return stack, loops[: loops.index(around[stack][-1]) + 1]
    stack = _usual(trainer, "data") or stack
    return stack, [at for at in trainer.code.loops(stack) if at in trainer.step_loops]


def _without_a_solvers(trainer: TrainerTime, loops: list[LoopAt]) -> list[LoopAt]:
    """Leaves out inner loops that take no batch, make no update, and hold only part of backward."""
    updating, fetching = _loops_around(trainer, "optimizer"), _fetching(trainer)
    backward = trainer.within("backward")
    for depth in range(len(loops), 1, -1):
        at = loops[depth - 1]
        outside = sum(share for s, share in backward.items() if at not in trainer.code.loops(s))
        holds_it_all = outside < _RARELY * sum(backward.values())
        if holds_it_all or at in updating or (at.file, at.loop.line) in fetching:
            return loops[:depth]
    return loops[:1]


def _loops_around(trainer: TrainerTime, phase: Phase) -> set[LoopAt]:
    stacks = (patterns.callers_of(phase, each) for each in trainer.within(phase))
    return {at for each in stacks for at in trainer.code.loops(each)}


def _fetching(trainer: TrainerTime) -> set[tuple[str, int]]:
    """The lines that call for data."""
    shares: dict[tuple[str, int], float] = defaultdict(float)
    for stack, share in trainer.within("data").items():
        for frame in stack:
            shares[frame.file, frame.line] += share
    least = _RARELY * trainer.share("data")
    return {line for line, share in shares.items() if share >= least}


def _training(counters: list[Series], trainer: TrainerTime) -> list[Series]:
    counters = sorted(counters, key=lambda each: each.latest.kind != "iterator")
    if not counters or counters[0].latest.kind != "iterator":
        return counters
    own = counters[0].while_training(trainer.share("backward", "optimizer"))
    if own is None:
        return []
    # If the loop also validates, its tallies may count those batches too.
    shared = own.latest.loader and len(own.readings) < len(counters[0].readings)
    return [own] if shared else [own, *counters[1:]]


def _without_source(trainer: TrainerTime, stack: Stack, series: Sequence[Series]) -> list[StepLoop]:
    """Where a file was edited, a loader or a familiar name has to do."""
    if not trainer.share("data", *patterns.MODEL_PHASES):
        return []  # Any script may have a `step`.
    lineless = [each for each in series if not each.latest.line]
    for frame in reversed(stack):
        here = [
            s for s in lineless if (s.latest.file, s.latest.function) == (frame.file, frame.name)
        ]
        trains = bool(trainer.share("backward", "optimizer"))
        if loaders := _training([each for each in here if each.latest.loader], trainer):
            return [StepLoop(loaders, [], trains or loaders[0].learns, takes_batches=True)]
        if named := [each for name in STEP_NAMES for each in here if each.latest.name == name]:
            return [StepLoop(named[:1], [], trains)]
    return []


def _usual(trainer: TrainerTime, phase: Phase) -> Stack:
    """The callers that most often enter a phase."""
    totals: Shares = defaultdict(float)
    for stack, share in trainer.within(phase).items():
        totals[patterns.callers_of(phase, stack)] += share
    return max(totals, key=totals.__getitem__, default=())
