"""Tells whole stacks from those that the job changed while they were read."""

from collections import Counter
from collections.abc import Iterable, Mapping

from trainmon.schema.samples import TORN, Sample, Stack, Track

_PROCESS_STARTS = (
    ("/worker.py", "_worker_loop"),
    ("/multiprocessing/process.py", "_bootstrap"),
)
_MOST_THREADS = 4096


class TornStacks:
    """A thread's outermost frame does not change, so a stack that lacks it was torn."""

    def __init__(self, trainer: int) -> None:
        self._trainer = trainer
        self._roots: dict[tuple[int, int], dict[tuple[str, str], float]] = {}

    def track(
        self, pid: int, thread: int, name: str, samples: list[Sample], reads: int, worth: float
    ) -> Track:
        seconds: dict[Stack, float] = {}
        for start, end, stack in samples:
            seconds[stack] = seconds.get(stack, 0.0) + end - start
        whole = self.whole(pid, thread, seconds)
        checked = (Sample(start, end, whole[stack]) for start, end, stack in samples)
        return Track.of(pid, thread, name, checked, reads, worth)

    def whole(self, pid: int, thread: int, seconds: Mapping[Stack, float]) -> dict[Stack, Stack]:
        """What to keep of each stack. A forked child's loses the frames of its parent."""
        kept = {s: s if pid == self._trainer else _from_its_start(s) for s in seconds}
        root = self._usual_root((pid, thread), ((kept[s], time) for s, time in seconds.items()))
        return {
            stack: own if own and (own is not stack or _root(own) == root) else TORN
            for stack, own in kept.items()
        }

    def _usual_root(
        self, thread: tuple[int, int], seen: Iterable[tuple[Stack, float]]
    ) -> tuple[str, str] | None:
        """Earlier samples fade, since the main thread gets a new root when the job exits."""
        roots = {root: time / 2 for root, time in self._roots.pop(thread, {}).items()}
        for stack, time in seen:
            if stack:
                roots[_root(stack)] = roots.get(_root(stack), 0.0) + time
        self._roots[thread] = dict(Counter(roots).most_common(2))
        if len(self._roots) > _MOST_THREADS:
            del self._roots[next(iter(self._roots))]
        return next(iter(self._roots[thread]), None)


def _root(stack: Stack) -> tuple[str, str]:
    return stack[0].file, stack[0].function


def _from_its_start(stack: Stack) -> Stack:
    for depth in reversed(range(len(stack))):
        frame = stack[depth]
        if any(frame.file.endswith(file) and frame.name == name for file, name in _PROCESS_STARTS):
            return stack[depth:]
    return stack
