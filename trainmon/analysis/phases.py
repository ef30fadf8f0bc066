"""Assigns a stack of the training thread to one phase."""

from collections.abc import Iterable
from functools import lru_cache

from trainmon.analysis import patterns
from trainmon.analysis.code import Code
from trainmon.records.report import Phase
from trainmon.records.tick import Frame, Stack


class PhaseReader:
    def __init__(self, stacks: Iterable[Stack], code: Code, on_gpu: bool) -> None:
        self._code, self._on_gpu = code, on_gpu
        # A function that reaches backward trains, whatever it is called.
        self._training = {
            (frame.file, frame.function)
            for stack in stacks
            if _by_frames(stack) in ("backward", "optimizer")
            for frame in stack
        }

    def phase(self, stack: Stack, interpreting: bool = False) -> Phase:
        """`interpreting` says that the line mostly holds the GIL, which a wait never does."""
        phase = _by_frames(stack)
        if phase == "checkpoint":
            return phase
        callers = patterns.callers_of("data", stack)  # A data set's `val_transform` is not one.
        if any(
            _named_evaluation(f) and (f.file, f.function) not in self._training for f in callers
        ):
            return "validation"
        if self._on_gpu and phase not in patterns.OWNING and not interpreting:
            return self._device_wait(stack[-1]) or phase
        return phase

    def _device_wait(self, leaf: Frame) -> Phase | None:
        tag = self._code.tag(leaf)
        if tag == "sync" or any(pattern.matches(leaf) for pattern in patterns.SYNCS):
            return "sync"
        return "transfer" if tag == "copy" else None


@lru_cache(maxsize=8192)
def _by_frames(stack: Stack) -> Phase:
    if is_importing(stack):
        return "other"
    owners = (phase for frame in stack if (phase := _owning(frame)))
    if owner := next(owners, None):
        return owner
    return next((phase for frame in reversed(stack) if (phase := _innermost(frame))), "other")


@lru_cache(maxsize=8192)
def is_importing(stack: Stack) -> bool:
    """A script that trains as a side effect of being imported has model frames further in."""
    imports = [index for index, frame in enumerate(stack) if patterns.IMPORT.matches(frame)]
    training = (patterns.MODULE_CALL, patterns.AUTOGRAD, patterns.FETCH, patterns.AWAIT_WORKERS)
    return bool(imports) and not any(row.found_in(stack[imports[-1] :]) for row in training)


@lru_cache(maxsize=16384)
def _owning(frame: Frame) -> Phase | None:
    return _match(frame, patterns.OWNING)


@lru_cache(maxsize=16384)
def _innermost(frame: Frame) -> Phase | None:
    return _match(frame, patterns.INNERMOST)


@lru_cache(maxsize=16384)
def _named_evaluation(frame: Frame) -> bool:
    return patterns.EVALUATION_BY_NAME.matches(frame)


def _match(frame: Frame, table: dict[Phase, tuple[patterns.Pattern, ...]]) -> Phase | None:
    found = (phase for phase, rows in table.items() if any(row.matches(frame) for row in rows))
    return next(found, None)
