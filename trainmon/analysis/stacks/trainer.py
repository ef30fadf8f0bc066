"""Where the training thread's time goes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import Code, LoopAt, class_of
from trainmon.analysis.stacks.phases import Classifier, PhaseReader
from trainmon.analysis.stacks.profile import (
    Hot,
    Shares,
    gil_profile_of,
    hot_lines,
    margin,
    only,
    profile_of,
)
from trainmon.schema.report import Phase
from trainmon.schema.samples import TORN, Frame, GilProfile, Stack, Track

_MOSTLY_GIL = 0.6  # Of a line's time. A wait for the GPU lets go of the GIL.
_BETWEEN_RUNS = 1.0
"""Starting py-spy anew takes less. In a longer gap, nothing is known."""


class PhaseSample(NamedTuple):
    """A whole sample with its phase. It stands for the time until the next whole one."""

    start: float
    end: float
    stack: Stack
    phase: Phase
    reads: float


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
    tracks: list[Track]
    reader: PhaseReader

    @cached_property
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

    @property
    def reads(self) -> int:
        return sum(track.reads for track in self.tracks)

    @property
    def spacing(self) -> float:
        """The mean time between two reads."""
        return sum(track.seconds for track in self.tracks) / self.reads

    def unsampled(self, since: float, until: float) -> float:
        """The seconds between these times for which no sample stands."""
        gaps = ((a.end + _BETWEEN_RUNS, b.start) for a, b in pairwise(self.tracks))
        return sum(max(0.0, min(end, until) - max(start, since)) for start, end in gaps)

    @cached_property
    def timeline(self) -> list[PhaseSample]:
        starts: list[float] = []
        limits: list[float] = []
        rest: list[tuple[Stack, Phase, float]] = []
        for track in self.tracks:
            phases = [self.phase_of.get(stack) for stack in track.stacks]
            booked, reads_a_millisecond = 0, track.reads / track.seconds / 1000
            for index, length in zip(track.order, track.milliseconds, strict=True):
                if phase := phases[index]:
                    starts.append(track.start + booked / 1000)
                    limits.append(track.end + _BETWEEN_RUNS)
                    rest.append((track.stacks[index], phase, length * reads_a_millisecond))
                booked += length
        ends = map(min, [*starts[1:], self.tracks[-1].end], limits)
        return [PhaseSample(a, b, *c) for a, b, c in zip(starts, ends, rest, strict=True)]

    @cached_property
    def site_of(self) -> dict[Stack, Frame]:
        return {stack: self.code.site(stack) or stack[-1] for stack in self.shares}

    @cached_property
    def forward_frames(self) -> set[Frame]:
        return {frame for stack in self.within("forward") for frame in stack}

    @cached_property
    def model_classes(self) -> set[tuple[str, str]]:
        forward = (class_of(frame) for frame in self.forward_frames if frame.name == "forward")
        return set(filter(None, forward))

    def shares_of(self, samples: Iterable[PhaseSample]) -> Shares:
        since, until = self.timeline[0].start, self.timeline[-1].end
        span = until - since - self.unsampled(since, until)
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


def trainer_time(
    tracks: Sequence[Track],
    gil: Sequence[GilProfile],
    classifier: Classifier,
    on_gpu: bool,
    gpu_load: float | None,
) -> TrainerTime | None:
    seen: Shares = defaultdict(float)
    for track in tracks:
        for stack, seconds in track.totals:
            seen[stack] += seconds
    for holder in (holder for each in gil for holder in each.holders):
        seen[holder.stack] += 0.0
    seen.pop(TORN, None)
    reader, code = classifier.reader_for(seen), classifier.code
    thread_id = _training_thread(tracks, reader, code)
    own = [track for track in tracks if track.thread == thread_id]
    profile = profile_of(own)
    if thread_id is None or not profile.shares:
        return None
    holding = gil_profile_of(gil, lambda holder: holder.thread in (thread_id, None))
    held = holding.with_lost_spread_over({}) if holding.samples else None
    shares = profile.with_lost_spread_over(holding.shares)
    # A line that mostly holds the GIL is no wait.
    running = _interpreting_lines(shares, held or {}) if on_gpu else set()
    phase_of = {
        s: reader.phase(s, on_gpu and (s[-1].file, s[-1].line) not in running) for s in shares
    }
    if on_gpu and gpu_load is not None:
        waits = only(shares, lambda stack: (stack[-1].file, stack[-1].line) not in running)
        in_loading = only(waits, reader.may_wait_while_loading)
        elsewhere = only(waits, lambda stack: phase_of[stack] in ("sync", "transfer"))
        # Such a line may also read a file. No trainer waits for longer than its GPU works.
        waited = sum(in_loading.values()) + sum(elsewhere.values())
        if waited - margin(waited, profile.samples) <= gpu_load:
            phase_of.update(dict.fromkeys(in_loading, "sync"))
    return TrainerTime(
        code, thread_id, profile.samples, shares, held, holding.samples, phase_of, own, reader
    )


def _training_thread(tracks: Sequence[Track], reader: PhaseReader, code: Code) -> int | None:
    """The thread that steps the model or is in a loop that would; until one is, the main one."""
    if len({track.thread for track in tracks}) == 1:
        return tracks[0].thread
    scores: dict[int, list[float]] = defaultdict(lambda: [0.0] * 4)
    for track in tracks:
        score = scores[track.thread]
        for stack, seconds in (each for each in track.totals if each[0]):
            # Autograd's native threads run backward hooks, but not the training loop.
            helper = not (track.is_main or stack[0].file.endswith("threading.py"))
            score[0] += seconds * (not helper and reader.phase(stack) in ("backward", "optimizer"))
            trains = any(at.loop.trains for at in code.loops(stack))
            score[1] += seconds * (not helper and trains)
            score[2] += seconds * track.is_main
            score[3] += seconds * (stack[0].name in ("<module>", "_run_module_as_main"))
    return max(scores, key=scores.__getitem__, default=None)


def _interpreting_lines(shares: Shares, gil: Shares) -> set[tuple[str, int]]:
    surplus: dict[tuple[str, int], float] = defaultdict(float)
    for stack, share in shares.items():
        surplus[stack[-1].file, stack[-1].line] += gil.get(stack, 0.0) - _MOSTLY_GIL * share
    return {line for line, excess in surplus.items() if excess > 0}
