"""Reads the intervals of the loops that a stack is in, and how far each is from its next turn."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from trainmon.frameworks.catalogue import TRAINERS
from trainmon.frameworks.pattern import any_found
from trainmon.origin import origin_of
from trainmon.probes.clock import now
from trainmon.probes.cpython.frames import Frames, Scope
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.source.expressions import path_of, value_of
from trainmon.probes.source.guards import Guard, Modulo, lines_of
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.pauses import Blocks
from trainmon.probes.training.roots import CallStack
from trainmon.schema.progress import Loop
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

    def forget(self) -> None:
        """They are found anew, since the job may have gone on to other loops."""
        self._found = {key: each for key, each in self._found.items() if _is_a_callbacks(each)}

    def look(self, stack: CallStack, counts: bool) -> bool:
        """Whether anything is new. A callback's are found when a stack first passes through it.

        Without `counts`, those that are known already are left as they are.
        """
        has_news = False
        for depth, (_, code) in enumerate(stack):
            key = code.file, code.first_line
            is_due = key not in self._found or (counts and bool(self._found[key]))
            if is_due and origin_of(code.file) == "user":
                with suppress(Unreadable):
                    self._found[key] = self._of_frame(stack[depth:], self._found.get(key))
                    has_news |= bool(self._found[key])
        return has_news

    def _of_frame(
        self, stack: CallStack, known: list[tuple[Guard, Interval]] | None
    ) -> list[tuple[Guard, Interval]]:
        """Of the first frame of `stack`."""
        scope = Scope(self._frames.objects, *stack[0])
        blocks, code = Blocks(self._frames, scope), scope.code
        if known is None:
            guards = self._source.builders(code.file).guards
            own = [
                g for g in guards if g.place.function == code.name and scope.line in g.place.span
            ]
            depths = self._loops_within(stack) if own else {}
            known = [(g, each) for g in own for each in self._intervals(g, scope, blocks, depths)]
        return [(guard, self._counted(guard, each, scope, blocks)) for guard, each in known]

    def _loops_within(self, stack: CallStack) -> dict[int, float]:
        """For each loop of the first frame that drives training, how many more lie within it."""
        loops: list[tuple[int, Loop]] = []
        for depth, (address, code) in enumerate(stack):
            if any_found(TRAINERS, (Frame(code.file, 0, code.qualified_name),)):
                # All of a framework's run lies within them.
                return {loop.line: math.inf for at, loop in loops if at == 0}
            if origin_of(code.file) == "user":
                line = Scope(self._frames.objects, address, code).line
                headers = self._source.headers_at(code.file, line, may_parse=True) or []
                loops += ((depth, each.loop) for each in headers if not each.is_expression)
        last = max((n for n, (_, loop) in enumerate(loops) if loop.trains), default=-1)
        # Between two epochs, only the source shows the loop within.
        unseen = last >= 0 and loops[last][1].nests
        driving = enumerate(loops[: last + 1])
        return {loop.line: last - n + unseen for n, (depth, loop) in driving if depth == 0}

    def _intervals(
        self, guard: Guard, scope: Scope, blocks: Blocks, within: dict[int, float]
    ) -> Iterator[Interval]:
        if guard.place.loop and guard.place.loop not in within:
            return  # It is in a loop that does not train, or that does not run now.
        # One that lies further out is a loop over folds or seeds.
        by_epoch = within.get(guard.place.loop or 0) == 1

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


def _is_a_callbacks(found: list[tuple[Guard, Interval]]) -> bool:
    """Those may not be met again for long."""
    return bool(found) and not any(guard.place.loop for guard, _ in found)
