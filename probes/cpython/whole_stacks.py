"""A stack that changes as it is read may lose its outer frames. This refuses such a read."""

from collections.abc import Iterable

from trainmon.probes.cpython.frames import CodeObject, Frames
from trainmon.probes.cpython.memory import Unreadable


class WholeStacks:
    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._roots: dict[int, CodeObject | None] = {}

    def of_thread(self, thread: int) -> list[tuple[int, CodeObject]]:
        """Unreadable unless it has the same outermost frame as the thread's last read."""
        stack = self._frames.of_thread(thread)
        root, self._roots[thread] = self._roots.get(thread), stack[0][1] if stack else None
        if root is not self._roots[thread]:
            raise Unreadable
        return stack

    def keep_only(self, threads: Iterable[int]) -> None:
        self._roots = {each: self._roots.get(each) for each in threads}
