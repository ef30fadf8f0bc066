"""Assigns a stack of the training thread to one phase."""

from collections.abc import Mapping
from functools import lru_cache

from trainmon.analysis import patterns
from trainmon.analysis.code import Code
from trainmon.analysis.pattern import any_found, first_match
from trainmon.analysis.phase_tables import BY_NAME_ALONE, INNERMOST, OWNING
from trainmon.analysis.roles import Roles
from trainmon.origin import origin_of
from trainmon.records.report import Phase
from trainmon.records.samples import Frame, Stack


class PhaseReader:
    def __init__(self, samples: Mapping[Stack, float], code: Code, on_gpu: bool) -> None:
        self._code, self._on_gpu = code, on_gpu
        self.roles = Roles(samples, code, _by_frames)
        self._known: dict[Stack, Phase] = {}

    def phase(self, stack: Stack, interpreting: bool = False) -> Phase:
        """`interpreting` says that the line mostly holds the GIL, which a wait never does."""
        if stack not in self._known:
            self._known[stack] = self._on_the_host(stack)
        phase = self._known[stack]
        # A logger that hosts the step's one sync is only where the wait lands.
        if self._on_gpu and (phase == "logging" or phase not in OWNING) and not interpreting:
            return self._device_wait(stack[-1]) or phase
        return phase

    def loader_depth(self, stack: Stack) -> int:
        """Where a stack of the data phase leaves the training loop."""
        depths = (
            self.roles.fetch_depth(stack),
            first_match(OWNING["data"] + patterns.QUEUE_GET, stack),
        )
        return min((depth for depth in depths if depth is not None), default=len(stack))

    def _on_the_host(self, stack: Stack) -> Phase:
        roles, phase = self.roles, _by_frames(stack)
        if phase in OWNING:
            # A decorator or a generator from a logging library may wrap the whole loop.
            phase = _by_frames(tuple(frame for frame in stack if not self._wraps(frame)))
        if phase == "checkpoint" or is_importing(stack):
            return phase
        if roles.evaluates(stack):
            return "validation"
        if phase in ("other", "forward") and roles.fetch_depth(stack):
            return "data"
        if phase in patterns.MODEL_PHASES and self._code.tag(stack[-1]) == "await":
            return "communication"  # A sharded layer waits for its handle within the model.
        return self._without_telling_frames(stack) if phase == "other" else phase

    def _wraps(self, frame: Frame) -> bool:
        return self.roles.trains(frame) and any_found(OWNING["logging"], (frame,))

    def _without_telling_frames(self, stack: Stack) -> Phase:
        tag = self._code.tag(stack[-1])
        if tag == "save" or (tag == "write" and self.roles.beside_a_save(stack[-1])):
            return "checkpoint"
        if tag == "await":
            return "communication"
        if hosted := self.roles.hosted(stack):
            return hosted
        own = tuple(f for f in stack if origin_of(f.file) == "user" and not self.roles.trains(f))
        if named := next((p for p, rows in BY_NAME_ALONE.items() if any_found(rows, own)), None):
            return named
        if any_found(patterns.QUEUE_GET, stack):
            return "data"
        if self.roles.calls_the_model(stack[-1]):
            return "forward"  # The line's own tensor operations, as in `model(x / 255)`.
        return "logging" if tag == "write" else "other"

    def _device_wait(self, leaf: Frame) -> Phase | None:
        tag = self._code.tag(leaf)
        if tag == "sync" or any_found(patterns.SYNCS, (leaf,)):
            return "sync"
        return "transfer" if tag == "copy" else None


@lru_cache(maxsize=4096)
def _by_frames(stack: Stack) -> Phase:
    if is_importing(stack):
        return "other"
    depths = {p: at for p, rows in OWNING.items() if (at := first_match(rows, stack)) is not None}
    if "checkpoint" in depths and "data" not in depths:
        return "checkpoint"  # Frameworks save from within their validation.
    if "data" in depths:
        depths.pop("logging", None)  # Progress meters wrap the loader.
    if depths:
        return min(depths, key=depths.__getitem__)
    return next((phase for frame in reversed(stack) if (phase := _innermost(frame))), "other")


@lru_cache(maxsize=4096)
def is_importing(stack: Stack) -> bool:
    """A script that trains as a side effect of being imported has model frames further in."""
    imports = [index for index, frame in enumerate(stack) if patterns.IMPORT.matches(frame)]
    training = (patterns.MODULE_CALL, patterns.AUTOGRAD, patterns.FETCH, patterns.AWAIT_WORKERS)
    return bool(imports) and not any_found(training, stack[imports[-1] :])


@lru_cache(maxsize=8192)
def _innermost(frame: Frame) -> Phase | None:
    return next((phase for phase, rows in INNERMOST.items() if any_found(rows, (frame,))), None)
