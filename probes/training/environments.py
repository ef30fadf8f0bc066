"""How many environments one turn of a rollout loop steps."""

from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import Scope
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.source.rollouts import Rollout
from trainmon.probes.training.tensors import Tensors

_MOST_WRAPPERS = 12
_ANSWER_LASTS = {False: 1.0, True: 30.0}


class Environments:
    def __init__(self, objects: Objects, tensors: Tensors) -> None:
        self._objects, self._tensors = objects, tensors
        self._known: dict[Rollout, tuple[float, int | None]] = {}

    def count(self, scope: Scope, rollout: Rollout) -> int | None:
        until, found = self._known.get(rollout, (0.0, None))
        if now() >= until:
            found = self._declared(scope, rollout) or self._by_shape(scope, rollout) or found
            self._known[rollout] = now() + _ANSWER_LASTS[bool(found)], found
        return found

    def _declared(self, scope: Scope, rollout: Rollout) -> int | None:
        objects = self._objects
        environment = scope.variable(rollout.environment) if rollout.environment else 0
        for _ in range(_MOST_WRAPPERS):
            if count := objects.number_at(environment, "num_envs"):
                return count
            if not (inner := objects.attribute(environment, "env")):
                break
            environment = inner
        return 1 if "Env" in objects.kind(environment).bases else None

    def _by_shape(self, scope: Scope, rollout: Rollout) -> int | None:
        """Observations and actions differ in shape, but each has a row for every environment."""
        shapes: set[tuple[int, ...]] = set()
        for address in map(scope.variable, rollout.assigned):
            if self._objects.kind(address).name == "list":
                shapes.add((self._objects.memory.word(address + 16),))
            elif tensor := self._tensors.read(address):
                shapes.add(tensor.shape)
        rows = {shape[0] if shape else 1 for shape in shapes}
        return rows.pop() if len(shapes) > 1 and len(rows) == 1 else None
