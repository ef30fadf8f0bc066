"""Where the training thread's time goes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from trainmon.analysis import patterns
from trainmon.analysis.code import Code, LoopAt
from trainmon.analysis.phases import PhaseReader
from trainmon.analysis.profile import Hot, Shares, hot_lines, margin, only, profile_of
from trainmon.records.report import Phase
from trainmon.records.tick import Chunk, Frame, Stack, ThreadStacks

_MOSTLY_GIL = 0.6


@dataclass(frozen=True)
class Run:
    """One chunk of the training thread, as the phase of each whole sample in turn."""

    chunk: Chunk
    stacks: list[Stack]
    phases: list[Phase]
    times: list[float]
    """Spread evenly over the chunk: py-spy keeps the order of its samples, but not their times."""


class Sample(NamedTuple):
    """It stands for the time until the next whole one."""

    start: float
    end: float
    stack: Stack
    phase: Phase


@dataclass(frozen=True)
class TrainerTime:
    code: Code
    thread_id: int
    samples: float
    shares: Shares
    gil: Shares | None
    """The share of wall time in which each stack held the GIL."""
    gil_samples: float
    phase_of: dict[Stack, Phase]
    runs: list[Run]
    reader: PhaseReader

    @property
    def phases(self) -> dict[Phase, float]:
        totals: dict[Phase, float] = defaultdict(float)
        for stack, share in self.shares.items():
            totals[self.phase_of[stack]] += share
        return dict(totals)

    def within(self, *phases: Phase) -> Shares:
        return only(self.shares, lambda stack: self.phase_of[stack] in phases)

    def share(self, *phases: Phase) -> float:
        return sum(self.within(*phases).values())

    def gil_share(self, *phases: Phase) -> float | None:
        if self.gil is None:
            return None
        return sum(share for stack, share in self.gil.items() if self.phase_of[stack] in phases)

    def margin(self, share: float) -> float:
        return margin(share, self.samples)

    def hot(self, *phases: Phase) -> list[Hot]:
        return hot_lines(self.within(*phases) if phases else self.shares, self.code)

    @cached_property
    def timeline(self) -> list[Sample]:
        seen = [each for r in self.runs for each in zip(r.times, r.stacks, r.phases, strict=True)]
        ends = [*(time for time, _, _ in seen[1:]), self.runs[-1].chunk.end]
        return [Sample(t, end, stack, p) for (t, stack, p), end in zip(seen, ends, strict=True)]

    @cached_property
    def site_of(self) -> dict[Stack, Frame]:
        return {stack: self.code.site(stack) or stack[-1] for stack in self.shares}

    def shares_of(self, samples: Iterable[Sample]) -> Shares:
        span = self.timeline[-1].end - self.timeline[0].start
        shares: Shares = defaultdict(float)
        for sample in samples:
            shares[sample.stack] += (sample.end - sample.start) / span
        return dict(shares)

    def beneath_loop(self, stack: Stack) -> Stack:
        """The loader's part of a stack in the data phase."""
        return stack[self.reader.loader_depth(stack) :]

    @cached_property
    def step_loops(self) -> set[LoopAt]:
        """The loops that drive training, as opposed to those inside one step."""
        # On a GPU, backward may return too soon to be sampled, so the source counts too.
        by_source = {at for stack in self.shares for at in self.code.loops(stack) if at.loop.trains}
        callers = [stack[: self.reader.loader_depth(stack)] for stack in self.within("data")]
        for phase in ("backward", "optimizer"):
            callers += [patterns.callers_of(phase, stack) for stack in self.within(phase)]
        return by_source | {loop for stack in callers for loop in self.code.loops(stack)}


def trainer_time(chunks: Sequence[Chunk], code: Code, on_gpu: bool) -> TrainerTime | None:
    wall = [chunk for chunk in chunks if not chunk.gil_only]
    seen: Counter[Stack] = Counter()
    for thread in (thread for chunk in chunks for thread in chunk.threads):
        seen.update({thread.stacks[index]: n for index, n in Counter(thread.order).items()})
    del seen[()]
    reader = PhaseReader(seen, code, on_gpu)
    thread_id = _training_thread(wall, reader)
    if thread_id is None:
        return None
    threads = [(c, next((t for t in c.threads if t.id == thread_id), None)) for c in chunks]
    sampled = [(chunk, thread) for chunk, thread in threads if thread and not chunk.gil_only]
    root = _usual_root([thread for _, thread in sampled])

    def whole(stack: Stack) -> Stack | None:
        return stack if stack and (stack[0].file, stack[0].function) == root else None

    profile = profile_of(sampled, whole)
    if not profile.shares:
        return None
    holding = profile_of([pair for pair in threads if pair[0].gil_only], whole)
    gil = holding.with_lost_spread_over({}) if holding.samples else None
    shares = profile.with_lost_spread_over(holding.shares)
    interpreting = _interpreting_lines(shares, gil or {})
    phase_of = {s: reader.phase(s, (s[-1].file, s[-1].line) in interpreting) for s in shares}
    runs = [_run(chunk, thread, phase_of) for chunk, thread in sampled]
    return TrainerTime(
        code, thread_id, profile.samples, shares, gil, holding.samples, phase_of, runs, reader
    )


def _run(chunk: Chunk, thread: ThreadStacks, phase_of: dict[Stack, Phase]) -> Run:
    phases = [phase_of.get(stack) for stack in thread.stacks]
    spacing = (chunk.end - chunk.start) / max(1, len(thread.order))
    run = Run(chunk, [], [], [])
    for turn, index in enumerate(thread.order):
        if phase := phases[index]:
            run.stacks.append(thread.stacks[index])
            run.phases.append(phase)
            run.times.append(chunk.start + turn * spacing)
    return run


def _training_thread(chunks: Sequence[Chunk], reader: PhaseReader) -> int | None:
    """The thread that steps the model; until one does, the main thread."""
    scores: dict[int, list[int]] = defaultdict(lambda: [0, 0, 0])
    for chunk in chunks:
        for thread in chunk.threads:
            score = scores[thread.id]
            for index, count in Counter(thread.order).items():
                if not (stack := thread.stacks[index]):
                    continue
                started_by_thread = stack[0].file.endswith("threading.py")
                main = thread.name == "MainThread" or thread.id == chunk.pid
                # Autograd's native threads run backward hooks, but not the training loop.
                helper = not (main or started_by_thread)
                steps = reader.phase(stack) in ("backward", "optimizer") and not helper
                score[0] += count * steps
                score[1] += count * main
                score[2] += count * (stack[0].name in ("<module>", "_run_module_as_main"))
    return max(scores, key=scores.__getitem__, default=None)


def _usual_root(threads: Sequence[ThreadStacks]) -> tuple[str, str] | None:
    """A thread's outermost frame never changes, so a stack that lacks it was read torn."""
    roots = Counter(
        (stack[0].file, stack[0].function)
        for thread in threads
        for index in thread.order
        if (stack := thread.stacks[index])
    )
    return max(roots, key=roots.__getitem__, default=None)


def _interpreting_lines(shares: Shares, gil: Shares) -> set[tuple[str, int]]:
    surplus: dict[tuple[str, int], float] = defaultdict(float)
    for stack, share in shares.items():
        surplus[stack[-1].file, stack[-1].line] += gil.get(stack, 0.0) - _MOSTLY_GIL * share
    return {line for line, excess in surplus.items() if excess > 0}
