"""Assigns a stack of the training thread to one phase.

What runs beneath a function decides, then where its values go, and only then its name.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import islice

from trainmon.analysis.stacks import names, patterns
from trainmon.analysis.stacks.code import Code
from trainmon.analysis.stacks.evidence import (
    Evidence,
    evidence_of,
    function_of,
    is_importing,
    phase_by_frames,
)
from trainmon.analysis.stacks.roles import Roles, roles_of
from trainmon.frameworks.catalogue import COMPUTES_LOSS, COPIES, OWNING
from trainmon.frameworks.framework import FramesByPhase
from trainmon.frameworks.pattern import any_found, first_match
from trainmon.origin import origin_of
from trainmon.schema.report import Phase
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import SourceLine

_LINES_APART = 6  # Opening, writing and closing one file take no more.
_MOST_REMEMBERED = 64  # Ways to backward, or calls in pauses. A program has a few of each.
_DEVICE_CALLS = {".item()", ".cpu()", ".tolist()", ".to()", ".synchronize()", "torch.tensor()"}


class Classifier:
    """It lasts for a watch. A stack is looked at again only if the evidence about it changes."""

    def __init__(self, code_root: str | None = None) -> None:
        self.code = Code((), code_root)
        self._evidence: dict[Stack, Evidence] = {}
        self._latest = PhaseReader(Roles(), self.code)
        self._stepping: dict[Stack, Stack] = {}
        self._paused: set[Stack] = set()

    def add_lines(self, lines: Iterable[SourceLine]) -> None:
        news = self.code.add(lines)
        if stale := [s for s, each in self._evidence.items() if not each.places.isdisjoint(news)]:
            for stack in stale:
                del self._evidence[stack]
            self._latest = PhaseReader(Roles(), self.code)

    def learn(self, paused: Mapping[Stack, bool]) -> bool:
        """Takes note of the calls that run in pauses, or do not. True if that is news."""
        before = self._paused
        calls = (call for call in {*before, *paused} if paused.get(call, True))
        self._paused = set(islice(calls, _MOST_REMEMBERED))
        return self._paused != before

    def reader_for(self, seconds: Mapping[Stack, float]) -> "PhaseReader":
        """For a window that has these stacks. What trains is known in a long pause too."""
        seconds = {**dict.fromkeys(self._stepping.values(), 0.0), **seconds}
        known = self._evidence
        self._evidence = {s: known.get(s) or evidence_of(s, self.code) for s in seconds}
        for stack, each in self._evidence.items():
            if each.phase == "backward" and len(self._stepping) < _MOST_REMEMBERED:
                self._stepping.setdefault(each.stepping, stack)
        seen = dict(zip(self._evidence.values(), seconds.values(), strict=True))
        roles = roles_of(seen, self.code, self._paused)
        if roles != self._latest.roles or self._latest.remembered > 2 * len(seconds):
            self._latest = PhaseReader(roles, self.code)
        return self._latest


class PhaseReader:
    def __init__(self, roles: Roles, code: Code) -> None:
        self.roles, self._code = roles, code
        self._known: dict[Stack, Phase] = {}
        self._depths: dict[Stack, int] = {}
        self.call_of = cache(roles.call_of)
        self.feeds_backward = cache(lambda stack: self._feeds_backward(stack, len(stack)))

    @property
    def remembered(self) -> int:
        return len(self._known)

    def phase(self, stack: Stack, may_wait_for_gpu: bool = False) -> Phase:
        if (phase := self._known.get(stack)) is None:
            phase = self._known[stack] = self._on_the_host(stack)
        # A logger that hosts the step's one sync is only where the wait lands.
        if may_wait_for_gpu and (phase == "logging" or phase not in OWNING):
            return self._device_wait(stack[-1]) or phase
        if may_wait_for_gpu and phase == "data" and self._copies_a_batch(stack):
            return "transfer"
        return phase

    def may_wait_while_loading(self, stack: Stack) -> bool:
        """Loading works on the host's arrays, so only a call that names a device counts there."""
        if self.phase(stack, may_wait_for_gpu=True) != "data":
            return False
        line = self._code.line(stack[-1])
        is_explicit = line is not None and (line.tag == "copy" or line.operation in _DEVICE_CALLS)
        return is_explicit or patterns.SYNCHRONIZE.matches(stack[-1])

    def loader_depth(self, stack: Stack) -> int:
        """Where a stack of the data phase leaves the training loop."""
        if stack not in self._depths:
            named = (depth for depth, phase in self._named(stack, names.CLEAR) if phase == "data")
            known = first_match(OWNING["data"] + patterns.QUEUE_GET, stack)
            depths = self._fetch_depth(stack), known, next(named, None)
            self._depths[stack] = min((d for d in depths if d is not None), default=len(stack))
        return self._depths[stack]

    def _on_the_host(self, stack: Stack) -> Phase:
        phase = phase_by_frames(stack)
        if phase in OWNING:
            # A decorator or a generator from a logging library may wrap the whole loop.
            phase = phase_by_frames(tuple(frame for frame in stack if not self._wraps(frame)))
        if is_importing(stack):
            return phase
        # Any code may run the model, so that alone does not speak against a name.
        open_to_names = phase in ("other", "forward") or phase in OWNING
        named = [each for _, each in self._named(stack, names.CLEAR)] if open_to_names else []
        if phase == "checkpoint" or ("checkpoint" in named and phase != "data"):
            return "checkpoint"
        purpose = self.roles.model_calls.get(self.call_of(stack))
        if self._evaluates(stack) or (purpose == "validation" and not named and phase != "rollout"):
            return "validation"
        if phase in ("other", "forward") and (acting := self._acting(stack)):
            return acting
        if phase == "forward" and self._in_eval_mode(stack):
            return "validation"
        if phase in OWNING or named:
            return phase if phase in OWNING else named[0]
        if purpose and phase in ("other", "forward"):
            return purpose
        if phase in ("other", "forward") and self._fetch_depth(stack):
            return "data"
        if phase in patterns.MODEL_PHASES and self._code.tag(stack[-1]) == "await":
            return "communication"  # A sharded layer waits for its handle within the model.
        return self._without_telling_frames(stack) if phase == "other" else phase

    def _acting(self, stack: Stack) -> Phase | None:
        """The training loop itself may step an environment, between its updates."""
        for depth, frame in enumerate(patterns.above_model(stack), 1):
            callee = stack[depth : depth + 1]
            # The source does not show a backward in another file, as in `agent.update()`.
            if any(map(self.roles.trains, callee)):
                continue
            for at in self._code.loops_at(frame):
                if at.loop.does in ("rollout", "generation") and not at.loop.trains:
                    return "rollout" if at.loop.does == "rollout" else "generation"
            is_a_model = any(map(self.roles.runs_the_model, callee))
            if self._code.tag(frame) == "act" and not is_a_model:
                return "rollout"
        return None

    def _without_telling_frames(self, stack: Stack) -> Phase:
        roles, leaf, tag = self.roles, stack[-1], self._code.tag(stack[-1])
        if tag == "save" or (tag == "write" and any(_beside(leaf, s) for s in roles.saves)):
            return "checkpoint"
        if tag in ("await", "update"):
            return "communication" if tag == "await" else "optimizer"
        # Work with no telling frame belongs to the save or the logger call that it prepares.
        hosts = (roles.hosts.get(function_of(f)) for f in stack if not roles.trains(f))
        if hosted := next(filter(None, hosts), None):
            return hosted
        if any_found(patterns.QUEUE_GET, stack):
            return "data"
        if self._computes_the_loss(stack, len(stack)):
            return "forward"
        loose = self._named(stack, names.LOOSE)
        if named := next((p for depth, p in loose if origin_of(stack[depth].file) == "user"), None):
            return named
        if leaf in roles.model_callers:
            return "forward"  # The line's own tensor operations, as in `model(x / 255)`.
        in_a_step = not roles.training_loops.isdisjoint(self._code.loops(stack))
        if in_a_step and not roles.modules_are_the_model and self.feeds_backward(stack):
            return "forward"  # A model that is written without modules, or mostly so.
        return "logging" if tag == "write" else "other"

    def _named(self, stack: Stack, table: FramesByPhase) -> Iterator[tuple[int, Phase]]:
        """The names that no evidence speaks against, outermost first."""
        for phase, depth in names.found_in(stack, table):
            frame = stack[depth]
            if self.roles.trains(frame):
                continue
            feeds = self._feeds_backward(stack, depth)
            runs_the_model = self.roles.runs_the_model(frame)
            if phase == "data":
                within = patterns.MODULE_CALL.found_in(stack[:depth])
                refuted = runs_the_model or within or self._computes_the_loss(stack, depth)
            else:
                refuted = phase != "forward" and (runs_the_model if feeds is None else feeds)
            if not refuted:
                yield depth, phase

    def _feeds_backward(self, stack: Stack, depth: int) -> bool | None:
        """Whether backward is called on what the frame at `depth` gives. None if nothing shows."""
        for frame in reversed(stack[:depth]):
            flow = self._code.flow(frame)
            if flow == "backward" or any_found((*COMPUTES_LOSS, patterns.MODULE_CALL), (frame,)):
                return True
            if flow in ("aside", "evaluation") or self.roles.trains(frame):
                return False if flow else None
        return None

    def _computes_the_loss(self, stack: Stack, depth: int) -> bool:
        """It feeds backward, with what the model has given: it is not making the inputs."""
        for index in reversed(range(depth)):
            frame = stack[index]
            callers = self.roles.model_callers
            if any(function_of(c) == function_of(frame) and c.line <= frame.line for c in callers):
                return bool(self._feeds_backward(stack, index + 1))
            if self.roles.trains(frame):
                break
        return False

    def _evaluates(self, stack: Stack) -> bool:
        """It runs the model and never backward, in such a loop or under such a name.

        A data set's `val_transform` and a layer's `_validate_input` do not count.
        """
        roles = self.roles
        for depth, frame in enumerate(patterns.above_model(stack)):
            if not roles.evaluation_loops.isdisjoint(self._code.loops_at(frame)):
                return True
            aside = roles.runs_the_model(frame) and not roles.trains(frame)
            named = aside and names.EVALUATION.found_in((frame,))
            if named and not self._feeds_backward(stack, depth):
                return True
        return False

    def _in_eval_mode(self, stack: Stack) -> bool:
        """The source switches the model to eval(), and what it then gives feeds no backward."""
        callers = patterns.above_model(stack)
        for frame, callee in zip(callers, stack[1:], strict=False):
            if self._code.flow(frame) == "evaluation" and not self.roles.trains(callee):
                return True
        return False

    def _fetch_depth(self, stack: Stack) -> int | None:
        """The first frame of an iterator of the job's own that the training loop draws from."""
        for depth, frame in enumerate(stack[:-1], 1):
            loops = self._code.loops_at(frame)
            if not loops or loops[-1] not in self.roles.training_loops:
                continue
            draws = self._code.loop_headed_by(frame) or self._code.tag(frame) == "next"
            if draws and not self.roles.trains(stack[depth]):
                return depth
        return None

    def _wraps(self, frame: Frame) -> bool:
        return self.roles.trains(frame) and any_found(OWNING["logging"], (frame,))

    def _copies_a_batch(self, stack: Stack) -> bool:
        """A loader that moves batches to the device waits there for the last step's kernels."""
        copies = any_found(COPIES, stack) or self._code.tag(stack[-1]) == "copy"
        return copies and not patterns.FETCH.found_in(stack)

    def _device_wait(self, leaf: Frame) -> Phase | None:
        tag = self._code.tag(leaf)
        if tag == "sync" or any_found(patterns.SYNCS, (leaf,)):
            return "sync"
        return "transfer" if tag == "copy" else None


def _beside(one: Frame, other: Frame) -> bool:
    return function_of(one) == function_of(other) and abs(one.line - other.line) <= _LINES_APART
