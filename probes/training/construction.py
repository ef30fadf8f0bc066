"""The user's lines that build the data pipeline, and the option that sets its workers."""

from collections.abc import Sequence
from contextlib import suppress

from trainmon.origin import origin_of
from trainmon.probes.cpython.frames import CodeObject, Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.masking.patterns import printable
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.program_options import ProgramOptions
from trainmon.schema.samples import Frame
from trainmon.schema.setup import Option

_MOST_FILES, _MOST_GLOBALS = 12, 200
_TIED_TO_WORKERS = {"prefetch_factor", "timeout", "multiprocessing_context", "worker_init_fn"}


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
        self.options = ProgramOptions(self._objects, stack, list(self._files.values()))
        self.workers_flag = self._workers_flag()

    @property
    def loader_arguments(self) -> tuple[str, ...] | None:
        """None if no call was found, or if one takes keywords that the source does not show."""
        keywords = {each for builders in self._files.values() for each in builders.loader_keywords}
        known = keywords and "**" not in keywords
        return tuple(sorted(keywords & _TIED_TO_WORKERS)) if known else None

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

    def _workers_flag(self) -> Option | None:
        passed = {each for builders in self._files.values() for each in builders.workers}
        return self.options.named(passed.pop()) if len(passed) == 1 else None
