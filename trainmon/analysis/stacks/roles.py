"""What each of the job's functions and loops is for, judged by all that was seen beneath it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import Code, LoopAt
from trainmon.analysis.stacks.evidence import Evidence, Function, function_of
from trainmon.origin import origin_of
from trainmon.schema.report import Phase
from trainmon.schema.samples import Frame, Stack

T = TypeVar("T")
_HOSTED: tuple[Phase, ...] = ("checkpoint", "logging")
_ASIDE = ("aside", "evaluation")
_TORN = 0.005  # Of the samples. As many may show a call beneath a line that never makes it.
_BACKWARD_AT_MOST = 5  # Times the forward pass, of which it computes two products for each one.
_A_FAIR_PART = 0.15  # Of a function. Gathering what to save may take far longer than the write.


@dataclass(frozen=True)
class Roles:
    training_functions: frozenset[Function] = frozenset()
    training_loops: frozenset[LoopAt] = frozenset()
    evaluation_loops: frozenset[LoopAt] = frozenset()
    """They run the model over a loader or over held-out data, and never backward."""
    model_callers: frozenset[Frame] = frozenset()
    """Every line that the model runs beneath."""
    model_functions: frozenset[Function] = frozenset()
    model_calls: Mapping[Stack, Phase | None] = field(default_factory=dict)
    """The calls that run the model, each with its phase if it is no forward pass."""
    modules_are_the_model: bool = False
    """They take long enough to explain the backward pass."""
    hosts: Mapping[Function, Phase] = field(default_factory=dict)
    """Functions that mostly save or log."""
    saves: frozenset[Frame] = frozenset()

    def trains(self, frame: Frame) -> bool:
        """A function that reaches backward trains, whatever it is called."""
        return function_of(frame) in self.training_functions

    def runs_the_model(self, frame: Frame) -> bool:
        return function_of(frame) in self.model_functions

    def call_of(self, stack: Stack) -> Stack:
        """Its frames down to the line on which it leaves the functions that train."""
        found = 0
        for depth, frame in enumerate(patterns.above_model(stack), 1):
            if origin_of(frame.file) in ("user", "library"):
                if found and not self.trains(frame):
                    break
                found = depth if self.trains(frame) else 0
        return stack[:found]


def roles_of(seen: Mapping[Evidence, float], code: Code, paused: Collection[Stack]) -> Roles:
    """`seen` has the seconds of each stack's evidence. The `paused` calls run between steps."""
    training_loops = _all(each.training_loops for each in seen)
    loading = {each.loader_callers for each in seen}
    over_loaders = set(map(code.loop_headed_by, _all(loading)))
    others = _all(each.model_loops for each in seen) - training_loops if training_loops else ()
    model_callers = _all(each.model_callers for each in seen)
    roles = Roles(
        training_functions=_training_functions(seen),
        training_loops=training_loops,
        evaluation_loops=frozenset(at for at in others if at in over_loaders or at.loop.held_out),
        model_callers=model_callers,
        model_functions=frozenset(map(function_of, model_callers)),
        modules_are_the_model=bool(model_callers) and _explain_backward(seen),
        hosts=_hosts(seen),
        saves=frozenset(each.save for each in seen if each.save),
    )
    calls = _ModelCalls(roles, code, seen, paused)
    return replace(roles, model_calls={call: calls.phase_of(call) for call in calls.loops_beneath})


def _explain_backward(seen: Mapping[Evidence, float]) -> bool:
    forward = sum(seconds for each, seconds in seen.items() if each.model_callers)
    backward = sum(seconds for each, seconds in seen.items() if each.phase == "backward")
    return backward <= _BACKWARD_AT_MOST * forward


def _training_functions(seen: Iterable[Evidence]) -> frozenset[Function]:
    """On a GPU, backward may return too soon to be sampled, so the source counts too."""
    caught = set(map(function_of, _all({each.stepping for each in seen})))
    # A function that is known to train may be called for other ends too.
    shown = {e.shown for e in seen if e.shown and function_of(e.shown[-1]) not in caught}
    functions = caught | set(map(function_of, _all(shown)))
    # Every module is called through the same frames of torch, so those tell nothing.
    return frozenset(each for each in functions if origin_of(each[0]) != "torch")


class _ModelCalls:
    """Tells a forward pass from the other uses of a model, whatever their names."""

    def __init__(
        self, roles: Roles, code: Code, seen: Mapping[Evidence, float], paused: Collection[Stack]
    ) -> None:
        self._roles, self._code, self._paused = roles, code, paused
        self.loops_beneath: dict[Stack, set[LoopAt]] = defaultdict(set)
        self._in_eval_mode: set[Stack] = set()
        for callers in {each.model_callers for each in seen}:
            if call := roles.call_of(callers):
                if "evaluation" in map(code.flow, callers):
                    self._in_eval_mode.add(call)
                self.loops_beneath[call].update(code.loops(callers[len(call) - 1 :]))
        self._loading = set(map(roles.call_of, {each.loader_callers for each in seen}))
        self._understood = {function_of(each.shown[-1]) for each in seen if each.shown}
        seconds: dict[Stack, float] = defaultdict(float)
        for each in seen:
            seconds[roles.call_of(each.model_callers)] += seen[each]
        forward = (call for call in self.loops_beneath if code.flow(call[-1]) not in _ASIDE)
        self._has_a_forward_pass = sum(map(seconds.__getitem__, forward)) > _TORN * sum(
            seen.values()
        )
        around = [loops for each in seen if (loops := code.loops(each.stepping))]
        self._step_loops = {loops[-1] for loops in around}
        self._outer_loops = {at for loops in around for at in loops[:-1]}

    def phase_of(self, call: Stack) -> Phase | None:
        flow, loops = self._code.flow(call[-1]), self._code.loops_at(call[-1])
        own_loops = self.loops_beneath[call] - set(loops)
        has_episodes = any(at.loop.does == "rollout" for at in own_loops)
        # What chooses an environment's actions feeds the loss by ways that the source hides.
        if loops and loops[-1].loop.does == "rollout" and flow != "backward" and not has_episodes:
            return "rollout"
        # Where the source does not show how a function trains, all its lines seem to feed nothing.
        understood = function_of(call[-1]) in self._understood and self._has_a_forward_pass
        if flow in _ASIDE and understood:
            return "validation"
        if not (call in self._paused or self._is_between_steps(call)):
            return None
        if flow == "backward":
            one_by_one = self.loops_beneath[call] - self._roles.training_loops
            return "rollout" if one_by_one else None
        evaluates = call in self._loading or (call in self._in_eval_mode and not has_episodes)
        return "validation" if flow in _ASIDE or evaluates else "other"

    def _is_between_steps(self, call: Stack) -> bool:
        """It is in a loop over epochs or rounds, and not in the loop within that takes steps."""
        training = [at for at in self._code.loops(call) if at in self._roles.training_loops]
        if not training or training[-1] in self._step_loops:
            return False
        return training[-1].loop.nests or training[-1] in self._outer_loops


def _all(groups: Iterable[Iterable[T]]) -> frozenset[T]:
    return frozenset[T]().union(*groups)


def _hosts(seen: Mapping[Evidence, float]) -> dict[Function, Phase]:
    candidates = _all(each.functions for each in seen if each.phase in _HOSTED)
    beneath: dict[Function, dict[Phase, float]] = {each: defaultdict(float) for each in candidates}
    for evidence, seconds in seen.items() if candidates else ():
        for function in evidence.functions & candidates:
            beneath[function][evidence.phase] += seconds
    hosts = {}
    for function, times in beneath.items():
        phase = max(_HOSTED, key=times.__getitem__)
        if times[phase] >= _A_FAIR_PART * sum(times.values()) > 0 and not times["forward"]:
            hosts[function] = phase
    return hosts
