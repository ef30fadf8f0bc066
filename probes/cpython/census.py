"""Sets a job's few notable threads apart from pools of hundreds that all do the same."""

from collections import Counter
from contextlib import suppress

from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.memory import Unreadable

CROWD = 48
"""Up to this many threads, reading them all is affordable."""
_MOST_ALIKE = 8
_READ_AGAIN = 64


class Census:
    def __init__(self, frames: Frames) -> None:
        self._frames = frames
        self._stacks: dict[int, tuple[int, ...]] = {}
        """The code that each thread was in, from the one that was read longest ago."""

    def notable(self, threads: list[int]) -> list[int]:
        """The main thread, and then the others whose stacks are rare, the rarest first."""
        if len(threads) <= CROWD:
            return threads
        living = set(threads[1:])
        kept = [each for each in self._stacks if each in living][_READ_AGAIN:]
        self._stacks = {each: self._stacks[each] for each in kept}
        for thread in threads[1:]:
            if thread not in self._stacks:
                with suppress(Unreadable):
                    stack = self._frames.of_thread(thread)
                    self._stacks[thread] = tuple(code.address for _, code in stack)
        counts = Counter(self._stacks.values())
        # A stack that could not be read was changing.
        alike = {t: counts[self._stacks[t]] if t in self._stacks else 0 for t in threads[1:]}
        rare = sorted((t for t in alike if alike[t] <= _MOST_ALIKE), key=alike.__getitem__)
        return [threads[0], *rare[:CROWD]]
