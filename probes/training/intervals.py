"""Reads the intervals of the loops that a stack is in, and how far each is from its next turn."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import CodeObject, Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.source.expressions import path_of, value_of
from trainmon.probes.source.guards import Guard, Modulo, lines_of
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.pauses import Blocks
from trainmon.probes.training.roots import CallStack
from trainmon.schema.samples import Frame
from trainmon.schema.setup import Interval, Option

_MOST_INTERVALS = 32
_RAREST = 10**9  # A larger number is no interval, and might be anything.
_Function = tuple[str, int]
"""Its file and its first line."""


class Intervals:
    def __init__(
        self, frames: Frames, source: SourceReader, option_of: Callable[[str, int], Option | None]
    ) -> None:
        self._frames, self._source, self._option_of = frames, source, option_of
        self._found: dict[_Function, list[tuple[Guard, Interval]]] = {}

    @property
    def latest(self) -> tuple[Interval, ...]:
        found = (interval for each in self._found.values() for _, interval in each)
        return tuple(found)[:_MOST_INTERVALS]

    def look(self, stack: CallStack, counts: bool) -> bool:
        """Whether anything is new. A callback's are found when a stack first passes through it.

        Without `counts`, those that are known already are left as they are.
        """
        has_news = False
        for address, code in stack:
            key = code.file, code.first_line
            is_due = key not in self._found or (counts and bool(self._found[key]))
            if is_due and origin_of(code.file) == "user":
                with suppress(Unreadable):
                    self._found[key] = self._of_frame(address, code, self._found.get(key))
                    has_news |= bool(self._found[key])
        return has_news

    def _of_frame(
        self, address: int, code: CodeObject, known: list[tuple[Guard, Interval]] | None
    ) -> list[tuple[Guard, Interval]]:
        scope = Scope(self._frames.objects, address, code)
        blocks = Blocks(self._frames, scope)
        if known is None:
            guards = self._source.builders(code.file).guards
            own = [
                g for g in guards if g.place.function == code.name and scope.line in g.place.span
            ]
            known = [(g, each) for g in own for each in self._intervals(g, scope, blocks)]
        return [(guard, self._counted(guard, each, scope, blocks)) for guard, each in known]

    def _intervals(self, guard: Guard, scope: Scope, blocks: Blocks) -> Iterator[Interval]:
        headers = self._source.headers_at(scope.code.file, scope.line, may_parse=True) or []
        around = [each.loop for each in headers if each.loop.trains]
        loop = next((each for each in around if each.line == guard.place.loop), None)
        if loop is None and (guard.place.loop or guard.modulo is None):
            return  # It is in a loop that does not train, or that does not run now.
        by_epoch = loop is not None and loop.nests

        def at(line: int) -> Frame:
            return Frame(scope.code.file, line, scope.code.qualified_name)

        if guard.modulo is None:
            for kind, statements in blocks.pauses_in(guard.body).items() if by_epoch else ():
                lines = lines_of(statements)
                yield Interval(
                    at(lines[0]), lines, 1, does=(kind,), in_outer_loop=True, tests=False
                )
        elif (every := value_of(guard.modulo.every, blocks.number)) and 0 < every < _RAREST:
            option = self._option_of(path_of(guard.modulo.every), every)
            does = tuple(blocks.pauses_in(guard.body))
            lines, runs_on = lines_of(guard.body), guard.modulo.runs_on
            yield Interval(
                at(guard.line),
                lines,
                every,
                option,
                does=does,
                in_outer_loop=by_epoch,
                runs_on=runs_on,
            )

    def _counted(self, guard: Guard, interval: Interval, scope: Scope, blocks: Blocks) -> Interval:
        """It has no next turn while another of its conditions is false."""
        modulo = guard.modulo
        count, turns = self._position(modulo, interval, scope, blocks) if modulo else (None, 0)
        can_run = all(blocks.holds(each) is not False for each in guard.place.conditions)
        return replace(
            interval, count=count, turns=turns if can_run else None, time=round(now(), 2)
        )

    def _position(
        self, modulo: Modulo, interval: Interval, scope: Scope, blocks: Blocks
    ) -> tuple[int | None, int | None]:
        count, remainder = (value_of(e, blocks.number) for e in (modulo.counter, modulo.remainder))
        if count is None or remainder is None or not 0 <= count < _RAREST:
            return None, None
        has_been_tested = scope.line >= interval.at.line
        return count, (remainder - count - has_been_tested) % interval.every
