"""What each of the job's functions and loops is for, judged by all that was seen beneath it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from trainmon.analysis.stacks.code import LoopAt
from trainmon.analysis.stacks.evidence import Evidence, Function, function_of
from trainmon.schema.report import Phase
from trainmon.schema.samples import Frame

T = TypeVar("T")
_HOSTED: tuple[Phase, ...] = ("checkpoint", "logging")
_A_FAIR_PART = 0.15


@dataclass(frozen=True)
class Roles:
    training_functions: frozenset[Function] = frozenset()
    training_loops: frozenset[LoopAt] = frozenset()
    evaluation_loops: frozenset[LoopAt] = frozenset()
    """They run the model over a loader or over held-out data, and never backward."""
    model_callers: frozenset[Frame] = frozenset()
    """Every line that the model runs beneath."""
    model_functions: frozenset[Function] = frozenset()
    hosts: Mapping[Function, Phase] = field(default_factory=dict)
    """Functions that mostly save or log."""
    saves: frozenset[Frame] = frozenset()

    def trains(self, frame: Frame) -> bool:
        """A function that reaches backward trains, whatever it is called."""
        return function_of(frame) in self.training_functions

    def runs_the_model(self, frame: Frame) -> bool:
        return function_of(frame) in self.model_functions


def roles_of(seen: Mapping[Evidence, float]) -> Roles:
    """`seen` has the seconds of each stack's evidence."""
    training_loops = _all(each.training_loops for each in seen)
    over_loaders = _all(each.loader_loops for each in seen)
    others = _all(each.model_loops for each in seen) - training_loops if training_loops else ()
    model_callers = _all(each.model_callers for each in seen)
    return Roles(
        training_functions=_all(each.training_functions for each in seen),
        training_loops=training_loops,
        evaluation_loops=frozenset(at for at in others if at in over_loaders or at.loop.held_out),
        model_callers=model_callers,
        model_functions=frozenset(map(function_of, model_callers)),
        hosts=_hosts(seen),
        saves=frozenset(each.save for each in seen if each.save),
    )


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
