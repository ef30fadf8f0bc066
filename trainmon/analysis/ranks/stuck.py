"""Groups the ranks of a job that stands still by where each of them stands."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile
from posixpath import basename

from trainmon.analysis.hangs.standstill import LONGER_THAN_ANY_STEP, Standstill
from trainmon.analysis.ranks.team import JudgedRank, Ranks
from trainmon.analysis.ranks.waiting import in_collective
from trainmon.analysis.stacks.code import callee, depth_of
from trainmon.frameworks.catalogue import INNERMOST
from trainmon.frameworks.pattern import any_found
from trainmon.origin import origin_of
from trainmon.schema.report import HANGS, Location
from trainmon.schema.samples import Frame, Stack

_POLLING = 0.2  # Of a core. A rendezvous looks for its peers a hundred times a second.
_UPDATING = INNERMOST["backward"] + INNERMOST["optimizer"]
_Path = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class StackGroup:
    """Ranks with the same lines of their own on the stack."""

    members: list[JudgedRank]
    still: Standstill
    awaits_peers: bool

    @property
    def first(self) -> JudgedRank:
        return self.members[0]

    @property
    def location(self) -> Location:
        return self.first.summary.code.location(self.still.site)

    @property
    def call(self) -> str | None:
        summary, stack = self.first.summary, self.still.stack
        if summary.trainer and summary.trainer.phase_of[stack] == "backward":
            return "backward"
        line = summary.code.line(self.still.site)
        at_the_leaf = depth_of(self.still.site, stack) == len(stack)
        return line.operation if line and at_the_leaf else callee(stack, self.still.site)

    @property
    def own_frames(self) -> list[Frame]:
        return _own_frames(self.still.stack)


def awaits_peers(member: JudgedRank) -> bool:
    """It has stood for long where a wait for other ranks lands, and does nothing to get on."""
    summary = member.summary
    still, trainer = summary.hangs.standstill, summary.trainer
    if not (still and trainer and still.overdue) or still.trainer.usage.latest.state in "Tt":
        return False
    collective = in_collective(still.stack, trainer)
    if still.awaits_gpu:
        # NCCL only queues its kernels, so the wait lands on any later line.
        very_long = still.seconds >= LONGER_THAN_ANY_STEP
        return still.gpu_spins or (collective and still.gpu_spins is None) or very_long
    if collective and summary.runtime and summary.runtime.gpu_context:
        return True  # NCCL also spins on the CPU while it connects.
    in_backward = trainer.phase_of[still.stack] == "backward" and still.trainer.kind == "lock"
    usage = still.trainer.usage
    polls = still.trainer.kind == "sleep" and usage.cpu < _POLLING * usage.seconds
    return (collective or in_backward) and (polls or not still.trainer.busy)


def stack_groups(team: Ranks) -> list[StackGroup]:
    """The minority first. Empty unless every rank stands, and some of them wait for others."""
    by_path: dict[tuple[bool, _Path], list[JudgedRank]] = defaultdict(list)
    stills: dict[JudgedRank, Standstill] = {}
    for member in team.live:
        still, waits = member.summary.hangs.standstill, awaits_peers(member)
        if still is None or not (waits or member.verdict in HANGS):
            return []
        stills[member] = still
        path = tuple((basename(f.file), f.line) for f in _own_frames(still.stack))
        by_path[waits, path].append(member)
    # A rank that another started lacks the frames that led up to that.
    for waits, path in sorted(by_path, key=lambda key: len(key[1])):
        longer = [key for key in by_path if key[0] == waits and key[1][1:][-len(path) :] == path]
        if len(longer) == 1 and any(_was_spawned(stills[each]) for each in by_path[waits, path]):
            by_path[longer[0]] += by_path.pop((waits, path))
    ordered = ((key[0], sorted(members, key=lambda m: m.rank)) for key, members in by_path.items())
    groups = [StackGroup(members, stills[members[0]], waits) for waits, members in ordered]
    # Where nothing shows the odd side, the call outside the model is the one to look at.
    groups.sort(key=lambda s: (usualness(s), any_found(INNERMOST["forward"], s.still.stack)))
    return groups if any(each.awaits_peers for each in groups) else []


def usualness(group: StackGroup) -> tuple[bool, int, bool, bool, bool, bool]:
    """Between equal numbers, the odd one is the one that has left the path of a plain step."""
    trainer, stack = group.first.summary.trainer, group.still.stack
    in_the_loop = any(at.loop.trains for at in group.first.summary.code.loops(stack))
    # An engine such as DeepSpeed's calls collectives of its own in backward and in the optimizer.
    updates = any_found(_UPDATING, stack[depth_of(group.still.site, stack) :])
    in_the_step = updates or (trainer is not None and not in_collective(stack, trainer))
    aside = trainer is not None and trainer.phase_of[stack] in ("validation", "checkpoint")
    signs = in_the_step, in_the_loop, _passed_before(group), not aside
    return group.awaits_peers, len(group.members), *signs


def _passed_before(group: StackGroup) -> bool:
    """By its own lines alone: DDP's collectives within forward are too brief to be sampled."""
    trainer, lines = group.first.summary.trainer, group.own_frames
    timeline = trainer.timeline if trainer else ()
    earlier = {sample.stack for sample in timeline if sample.end < group.still.since - 1}
    return any(_own_frames(stack)[: len(lines)] == lines for stack in earlier)


def _own_frames(stack: Stack) -> list[Frame]:
    inner = takewhile(lambda f: not _starts_a_process(f), reversed(stack))
    return [frame for frame in inner if origin_of(frame.file) in ("user", "library")][::-1]


def _starts_a_process(frame: Frame) -> bool:
    return frame.file.endswith("/multiprocessing/process.py") and frame.name == "run"


def _was_spawned(still: Standstill) -> bool:
    return any(map(_starts_a_process, still.stack))
