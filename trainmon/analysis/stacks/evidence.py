"""What one stack shows by itself, through the frames of known libraries and the job's syntax."""

from dataclasses import dataclass
from functools import lru_cache

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import Code, LoopAt
from trainmon.frameworks.catalogue import INNERMOST, OWNING
from trainmon.frameworks.pattern import any_found, first_match
from trainmon.origin import origin_of
from trainmon.schema.report import Phase
from trainmon.schema.samples import Frame, Stack

Function = tuple[str, str]
"""Its file and its name."""


@dataclass(frozen=True, eq=False)
class Evidence:
    phase: Phase
    places: frozenset[tuple[str, int]]
    functions: frozenset[Function]
    """The user's."""
    stepping: Stack
    """If it is in backward or the optimizer: its frames, without those of backward itself."""
    shown: Stack
    """The frames down to the innermost whose source shows that it trains."""
    training_loops: frozenset[LoopAt]
    model_callers: Stack
    """The frames above a call of the model, if there is one."""
    model_loops: frozenset[LoopAt]
    loader_callers: Stack
    save: Frame | None


def function_of(frame: Frame) -> Function:
    return frame.file, frame.function


def evidence_of(stack: Stack, code: Code) -> Evidence:
    phase = phase_by_frames(stack)
    # A logger that wraps the whole loop owns its stacks, yet the loop trains.
    steps = phase in ("backward", "optimizer") or patterns.AUTOGRAD.found_in(stack)
    # On a GPU, backward may return too soon to be sampled, so the source counts too.
    shown = [depth for depth, frame in enumerate(stack, 1) if _trains(frame, code)]
    loops = [at for at in code.loops(stack) if at.loop.trains]
    loops += code.loops(patterns.callers_of("backward", stack)) if steps else []
    in_model = patterns.MODULE_CALL.found_in(patterns.callers_of("data", stack))
    model_callers = patterns.above_model(stack) if in_model else ()
    return Evidence(
        phase=phase,
        places=frozenset((frame.file, frame.line) for frame in stack),
        functions=frozenset(function_of(f) for f in stack if origin_of(f.file) == "user"),
        stepping=patterns.callers_of("backward", stack) if steps else (),
        shown=stack[: max(shown, default=0)],
        training_loops=frozenset(loops),
        model_callers=model_callers,
        model_loops=frozenset(code.loops(model_callers)),
        loader_callers=patterns.callers_of("data", stack) if phase == "data" else (),
        save=code.site(stack) if phase == "checkpoint" else None,
    )


def _trains(frame: Frame, code: Code) -> bool:
    return code.flow(frame) == "backward" or any(at.loop.trains for at in code.loops_at(frame))


@lru_cache(maxsize=4096)
def phase_by_frames(stack: Stack) -> Phase:
    if is_importing(stack):
        return "other"
    if stack[:1] == (patterns.VALIDATION_PASS,):
        return "validation"
    depths = {p: at for p, rows in OWNING.items() if (at := first_match(rows, stack)) is not None}
    if "checkpoint" in depths and "data" not in depths:
        return "checkpoint"  # Frameworks save from within their validation.
    if "data" in depths:
        depths.pop("logging", None)  # Progress meters wrap the loader.
    if "rollout" in depths and len(depths) > 1:
        del depths["rollout"]  # Its callbacks validate, save and log.
    if "generation" in depths and "data" in depths:
        del depths["data"]  # An online trainer may generate where others fetch a batch.
    if depths:
        return min(depths, key=depths.__getitem__)
    inner = next((phase for frame in reversed(stack) if (phase := _innermost(frame))), None)
    return "backward" if inner == "forward" and patterns.is_recomputing(stack) else inner or "other"


@lru_cache(maxsize=4096)
def is_importing(stack: Stack) -> bool:
    """Of a library. The user's own modules may do anything while they are imported, even train."""
    imports = [index for index, frame in enumerate(stack) if patterns.IMPORT.matches(frame)]
    training = (patterns.MODULE_CALL, patterns.AUTOGRAD, patterns.FETCH, patterns.AWAIT_WORKERS)
    inner = stack[imports[-1] :] if imports else ()
    own = any(origin_of(frame.file) == "user" for frame in inner)
    return bool(inner) and not own and not any_found(training, inner)


@lru_cache(maxsize=8192)
def _innermost(frame: Frame) -> Phase | None:
    return next((phase for phase, rows in INNERMOST.items() if any_found(rows, (frame,))), None)
