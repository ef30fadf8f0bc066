"""Which of a job's threads trains. Under Ray Train it is not the main one."""

from contextlib import suppress

from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import CodeObject, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects

_KEEPS_ITS_PLACE = 10.0


class TrainingThread:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._address = 0
        self._seen = -_KEEPS_ITS_PLACE
        self.native_id: int | None = None
        """The kernel's id for it, as the job knows that. None for the main thread."""

    def saw_training(self, thread: int, stack: list[tuple[int, CodeObject]], is_main: bool) -> None:
        if thread != self._address and not is_main:
            if now() - self._seen < _KEEPS_ITS_PLACE:
                return
            # Autograd's threads run backward too, but `threading` did not start them.
            if (native_id := self._started_as(*stack[0])) is None:
                return
            self.native_id = native_id
        elif is_main:
            self.native_id = None
        self._address, self._seen = thread, now()

    def keep_if_among(self, threads: list[int]) -> None:
        if self._address not in threads:
            self._address, self._seen, self.native_id = 0, -_KEEPS_ITS_PLACE, None

    def _started_as(self, address: int, code: CodeObject) -> int | None:
        with suppress(Unreadable):
            if code.name == "_bootstrap":
                return Scope(self._objects, address, code).number("self._native_id")
        return None
