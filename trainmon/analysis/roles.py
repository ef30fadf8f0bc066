"""What each of the job's functions and loops is for, judged by all that was seen beneath it."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from trainmon.analysis import patterns
from trainmon.analysis.code import Code
from trainmon.origin import origin_of
from trainmon.records.report import Phase
from trainmon.records.samples import Frame, Stack

_Function = tuple[str, str]

_HOSTED: tuple[Phase, ...] = ("checkpoint", "logging")
_A_FAIR_PART = 0.15
_LINES_APART = 6


def _function(frame: Frame) -> _Function:
    return frame.file, frame.function


class Roles:
    def __init__(
        self, samples: Mapping[Stack, float], code: Code, phase_of: Callable[[Stack], Phase]
    ) -> None:
        self._code = code
        by_phase: dict[Phase, list[Stack]] = defaultdict(list)
        self._beneath: dict[_Function, dict[Phase, float]] = defaultdict(lambda: defaultdict(float))
        for stack, count in samples.items():
            by_phase[phase := phase_of(stack)].append(stack)
            for function in set(map(_function, stack)):
                self._beneath[function][phase] += count
        # A logger that wraps the whole loop owns its stacks, yet the loop trains.
        stepping = [s for s in samples if patterns.AUTOGRAD.found_in(s)]
        stepping += by_phase["backward"] + by_phase["optimizer"]
        self._training = {_function(frame) for stack in stepping for frame in stack}
        # On a GPU, backward may return too soon to be sampled, so the source counts too.
        self._training |= {
            _function(frame)
            for stack in samples
            for depth, inner in enumerate(stack, 1)
            if any(at.loop.trains for at in code.loops_at(inner))
            for frame in stack[:depth]
        }
        self._training_loops = {
            at for stack in stepping for at in code.loops(patterns.callers_of("backward", stack))
        } | {at for stack in samples for at in code.loops(stack) if at.loop.trains}
        above_model = [
            patterns.above_model(stack)
            for stack in samples
            if patterns.MODULE_CALL.found_in(patterns.callers_of("data", stack))
        ]
        self._evaluation_functions = {
            _function(frame)
            for frame in {frame for stack in above_model for frame in stack}
            if patterns.EVALUATION_BY_NAME.found_in((frame,)) and not self.trains(frame)
        }
        self._model_calls = {stack[-1] for stack in above_model if stack}
        over_loader = {
            at
            for stack in by_phase["data"]
            for frame in patterns.callers_of("data", stack)
            if (at := code.loop_headed_by(frame))
        }
        self._evaluation_loops = {
            at
            for stack in above_model
            for at in code.loops(stack)
            if self._training_loops
            and at not in self._training_loops
            and (at in over_loader or at.loop.held_out)
        }
        self._saves = {frame for s in by_phase["checkpoint"] if (frame := code.site(s))}

    def trains(self, frame: Frame) -> bool:
        """A function that reaches backward trains, whatever it is called."""
        return _function(frame) in self._training

    def evaluates(self, stack: Stack) -> bool:
        """Whether a frame runs the model and never backward, under such a name or in such a loop.

        A data set's `val_transform` and a layer's `_validate_input` do not count.
        """
        return any(
            not self._evaluation_loops.isdisjoint(self._code.loops_at(frame))
            or _function(frame) in self._evaluation_functions
            for frame in patterns.above_model(stack)
        )

    def fetch_depth(self, stack: Stack) -> int | None:
        """The first frame of an iterator of the job's own that the training loop draws from."""
        for depth, frame in enumerate(stack[:-1], 1):
            loops = self._code.loops_at(frame)
            if not loops or loops[-1] not in self._training_loops:
                continue
            draws = self._code.loop_headed_by(frame) or self._code.tag(frame) == "next"
            if draws and not self.trains(stack[depth]):
                return depth
        return None

    def hosted(self, stack: Stack) -> Phase | None:
        """Work with no telling frame belongs to the save or the logger call that it prepares."""
        for frame in stack:
            if origin_of(frame.file) != "user" or self.trains(frame):
                continue
            seen = self._beneath[_function(frame)]
            phase = max(_HOSTED, key=seen.__getitem__)
            if (
                seen[phase]
                and seen[phase] >= _A_FAIR_PART * sum(seen.values())
                and not seen["forward"]
            ):
                return phase
        return None

    def calls_the_model(self, frame: Frame) -> bool:
        return frame in self._model_calls

    def beside_a_save(self, frame: Frame) -> bool:
        return any(
            _function(save) == _function(frame) and abs(save.line - frame.line) <= _LINES_APART
            for save in self._saves
        )
