"""The user's lines that build the data pipeline, and the option that sets its workers."""

from collections.abc import Sequence
from contextlib import suppress

from trainmon.origin import origin_of
from trainmon.probes.cpython.frames import CodeObject, Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.masking.patterns import is_wordlike, printable
from trainmon.probes.source.reader import SourceReader
from trainmon.schema.pipeline import WorkersFlag
from trainmon.schema.samples import Frame

_MOST_FILES, _MOST_GLOBALS = 12, 200


class Construction:
    """From the files on the trainer's stack, and those of the user's that they import."""

    def __init__(
        self, frames: Frames, stack: Sequence[tuple[int, CodeObject]], source: SourceReader
    ) -> None:
        self._objects = frames.objects
        own = [Scope(self._objects, *each) for each in stack if origin_of(each[1].file) == "user"]
        files = [scope.code.file for scope in own]
        for namespace in dict.fromkeys(scope.globals for scope in own):
            files += self._imported_by(namespace)
        self._files = {f: source.builders(f) for f in list(dict.fromkeys(files))[:_MOST_FILES]}
        self.workers_flag = self._workers_flag(own)

    def line_that_builds(self, name: str | None) -> Frame | None:
        """None if several could."""
        found = {
            Frame(file, line, printable(function))
            for file, builders in self._files.items()
            for line, function in builders.calls.get(name or "", ())
        }
        return found.pop() if len(found) == 1 else None

    def _imported_by(self, namespace: int) -> list[str]:
        objects, files = self._objects, []
        for value in objects.values(namespace, _MOST_GLOBALS):
            with suppress(Unreadable):
                kind, paths = objects.kind(value).name, []
                if kind == "module":
                    paths = [objects.attribute(value, "__file__")]
                elif kind == "function":  # Its globals come first or, before 3.10, second.
                    paths = [
                        objects.item(e, "__file__") for e in objects.memory.words(value + 16, 2)
                    ]
                files += [printable(objects.text(each)) for each in paths if each][:1]
        return [each for each in files if each.endswith(".py") and origin_of(each) == "user"]

    def _workers_flag(self, scopes: list[Scope]) -> WorkersFlag | None:
        files = self._files.values()
        passed = {each for builders in files for each in builders.workers}
        if len(passed) != 1:
            return None
        path = passed.pop()
        owner, _, attribute = path.rpartition(".")
        flags = {each.flags[attribute] for each in files if attribute in each.flags}
        if not owner or len(flags) != 1 or any(attribute in each.assigned for each in files):
            return None
        flag, values = flags.pop(), (scope.number(path) for scope in reversed(scopes))
        value = next((each for each in values if each is not None), None)
        return WorkersFlag(flag, value) if value is not None and is_wordlike(flag) else None
