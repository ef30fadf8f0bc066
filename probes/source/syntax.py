"""What a source file's syntax says of each line: the loops around it, and telling calls."""

import ast
import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from trainmon.probes.source import purposes
from trainmon.probes.source.calls import (
    Operation,
    carries_its_state,
    is_a_solver,
    operations_in,
    precedence,
    steps_an_environment,
)
from trainmon.probes.source.flow import Flows, flows_in
from trainmon.probes.source.keeping import keepings_in
from trainmon.probes.source.rollouts import Rollout, rollout_of
from trainmon.probes.source.salvage import parse_what_can_be
from trainmon.probes.source.syncs import captures_a_step, dotted
from trainmon.schema.progress import Loop
from trainmon.schema.tick import Flow

_log = logging.getLogger(__name__)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LEAVES = (ast.Name, ast.Constant, ast.expr_context, ast.operator, ast.cmpop, ast.arg, ast.alias)
"""Most of a file's nodes, and none of them says anything."""
HELD_OUT = re.compile(r"(?i)(?<![a-z])(val|valid|validation|eval|test|dev)(loader|set)?(?![a-z])")
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class LoopHeader(NamedTuple):
    """A loop, with what it takes to find its counters in a running frame."""

    loop: Loop
    iterators: int
    """How many it keeps on the frame's stack: none for a `while`."""
    start: int | str | None = None
    """Where its `range`, `count` or `enumerate` starts: a number, a variable, or `variable + 1`."""
    feeds: tuple[str, ...] = ()
    """The variables that its body calls `next` on."""
    yields: bool = False
    """Exactly once a turn."""
    is_expression: bool = False
    counts_from: int = 0
    """The number of a first turn: 1 for `range(start, n + 1)`."""
    rollout: Rollout | None = None


@dataclass
class Syntax:
    parsed: bool = False
    """All of it."""
    skipped: tuple[range, ...] = ()
    """The lines that had to be left out for the rest to parse."""
    operations: dict[int, Operation] = field(default_factory=dict)
    flows: Flows = field(default_factory=dict)
    headers: dict[int, tuple[LoopHeader, ...]] = field(default_factory=dict)

    def covers(self, line: int) -> bool:
        return self.parsed or (bool(self.skipped) and not any(line in s for s in self.skipped))

    def flow_at(self, line: int) -> Flow | None:
        """What seems aside may feed a function that was skipped."""
        return self.flows.get(line, "aside" if self.parsed else None)

    def loops_at(self, line: int) -> tuple[Loop, ...]:
        return tuple(each.loop for each in self.headers.get(line, ()))


def read_syntax(source: str, training_lines: Collection[int] = ()) -> Syntax:
    """Leaves out what this Python cannot parse, such as a newer version's syntax.

    `training_lines` were seen to reach backward, which the file alone may not show.
    """
    try:
        tree, skipped = parse_what_can_be(source)
        flows = flows_in(tree, source, training_lines)
        reader = _Reader(tree, Syntax(not skipped, skipped, flows=flows), captures_a_step(source))
        reader.visit(tree, ())
    except (SyntaxError, ValueError, RecursionError):
        _log.debug("A source file did not parse", exc_info=True)
        return Syntax()
    return reader.syntax


class _Reader:
    def __init__(self, tree: ast.Module, syntax: Syntax, replays_steps: bool) -> None:
        self.syntax = syntax
        self._functions: dict[str, ast.FunctionDef | ast.AsyncFunctionDef] = {}
        for node in tree.body:
            members, prefix = (
                (node.body, "self.") if isinstance(node, ast.ClassDef) else ([node], "")
            )
            self._functions |= {prefix + f.name: f for f in members if isinstance(f, _FUNCTIONS)}
        self._gradients = True
        self._steps = ("backward", "replay") if replays_steps else ("backward",)
        self._calls: dict[ast.AST, list[ast.Call]] = {}
        self._outer: tuple[ast.AST, ...] = (tree,)
        """The function or module that is being visited, and then its open loops."""

    def visit(self, node: ast.AST, around: tuple[LoopHeader, ...]) -> None:
        syntax = self.syntax
        if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) and around:
            around = ()
            syntax.headers.update(dict.fromkeys(_lines(node), around))
        elif isinstance(node, (ast.For, ast.While, *_COMPREHENSIONS)):
            around = (*around, self._header(node))
            syntax.headers.update(dict.fromkeys(_lines(node), around))
        operations = list(operations_in(node))
        if isinstance(node, ast.Assign) and self._acts(node):
            operations.append((node.value.lineno, Operation("act", ".step()")))
        for line, operation in operations:
            rivals = (syntax.operations.get(line, operation), operation)
            syntax.operations[line] = min(rivals, key=precedence)
        gradients, outer = self._gradients, self._outer
        if isinstance(node, _FUNCTIONS):
            self._outer = (node,)
        elif isinstance(node, ast.For | ast.While):
            self._outer = (*outer, node)
        if isinstance(node, (*_FUNCTIONS, ast.With)) and purposes.stops_gradients(node):
            self._gradients = False
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, _LEAVES):
                self.visit(child, around)
        self._gradients, self._outer = gradients, outer

    def _acts(self, node: ast.AST) -> bool:
        """A recurrent cell has a `step` too, but the gradients flow through what it returns."""
        if not (isinstance(node, ast.Assign) and steps_an_environment(node)) or is_a_solver(node):
            return False
        differentiated = self.syntax.flows.get(node.lineno) in ("backward", "result")
        return not (self._gradients and differentiated and carries_its_state(node))

    def _header(self, node: ast.For | ast.While | _Comprehension) -> LoopHeader:
        if isinstance(node, _COMPREHENSIONS):
            starts = {_start(each.iter) for each in node.generators} - {None}
            start = starts.pop() if len(starts) == 1 else None
            yields = not any(each.ifs for each in node.generators)
            loop = Loop(
                node.lineno, trains=self._trains(node), held_out=_held_out(node.generators[0].iter)
            )
            return LoopHeader(loop, len(node.generators), start, (), yields, is_expression=True)
        trains = self._trains(node)
        inner = (n for each in node.body for n in ast.walk(each)) if trains else ()
        nests = any(isinstance(n, ast.For | ast.While) and self._trains(n) for n in inner)
        nests |= trains and not self._trains(node, 0) and self._calls_a_training_loop(node)
        tallies = tuple(dict.fromkeys(self._tallies(node.body)))
        held_out = isinstance(node, ast.For) and _held_out(node.iter)
        loop = Loop(
            *(node.lineno, tallies, trains, nests, isinstance(node, ast.While), held_out),
            endless=purposes.is_endless(node),
            sequential=purposes.is_sequential(node),
            itemwise=not trains and purposes.is_itemwise(node),
            does=purposes.purpose_of(node, self._reached(node, 1), self._gradients, self._acts),
            keeps=keepings_in(node, self._outer, self._functions) if trains and not nests else (),
            shared=trains and not nests and purposes.is_shared(node, self._trains),
        )
        drawn = (c.args[0] for c in self._reached(node) if c.args and dotted(c.func) == "next")
        feeds = tuple(dict.fromkeys(filter(None, map(dotted, drawn))))[:4]
        yields = sum(isinstance(getattr(s, "value", None), ast.Yield) for s in node.body) == 1
        rollout = rollout_of(node) if loop.does == "rollout" else None
        if isinstance(node, ast.While):
            return LoopHeader(loop, 0, None, feeds, rollout=rollout)
        start, first = _start(node.iter), _counts_from(node.iter)
        return LoopHeader(loop, 1, start, feeds, yields, counts_from=first, rollout=rollout)

    def _tallies(self, body: list[ast.stmt], follow: bool = True) -> Iterator[str]:
        for statement in body:
            match statement:
                case ast.AugAssign(target, ast.Add(), ast.Constant(value=1)) if dotted(target):
                    yield dotted(target)
                case ast.Assign([target], ast.BinOp(same, ast.Add(), ast.Constant(value=1))):
                    if dotted(target) and dotted(target) == dotted(same):
                        yield dotted(target)
                case ast.With(body=inner) | ast.Try(body=inner):
                    yield from self._tallies(inner, follow)
                case ast.Expr(ast.Call(callee)) | ast.Assign(_, ast.Call(callee)) if follow:
                    owner, _, name = dotted(callee).rpartition(".")
                    if owner and (method := self._functions.get(f"self.{name}")):
                        for tally in self._tallies(method.body, follow=False):
                            if tally.startswith("self."):
                                yield owner + tally.removeprefix("self")

    def _trains(self, node: ast.AST, depth: int = 2) -> bool:
        calls = self._reached(node, depth)
        return any(getattr(call.func, "attr", None) in self._steps for call in calls)

    def _calls_a_training_loop(self, node: ast.AST) -> bool:
        called = (self._functions.get(dotted(call.func)) for call in self._reached(node, 1))
        inside = (each for function in filter(None, called) for each in ast.walk(function))
        return any(isinstance(n, ast.For | ast.While) and self._trains(n) for n in inside)

    def _reached(self, node: ast.AST, depth: int = 2) -> Iterator[ast.Call]:
        """The calls in a node, and in the functions of this file that those name."""
        if node not in self._calls:
            self._calls[node] = [each for each in ast.walk(node) if isinstance(each, ast.Call)]
        yield from self._calls[node]
        if depth:
            for name in {dotted(call.func) for call in self._calls[node]} & self._functions.keys():
                yield from self._reached(self._functions[name], depth - 1)


def _held_out(source: ast.expr) -> bool:
    """A cheap loader may never be sampled, so its name has to tell."""
    text = ast.unparse(source).lower()
    return HELD_OUT.search(text) is not None or ("loader" in text and "train" not in text)


def _lines(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _counts_from(source: ast.expr) -> int:
    match source:
        case ast.Call(args=[_, ast.BinOp(_, ast.Add(), ast.Constant(value=1))]):
            return 1
        case ast.Call(args=[ast.Call() as wrapped, *_]):
            return _counts_from(wrapped)
    return 0


def _number(source: ast.expr) -> int | str | None:
    match source:
        case ast.Constant(value=int(value)):
            return value
        case ast.BinOp(variable, ast.Add(), ast.Constant(value=1)) if dotted(variable):
            return f"{dotted(variable)} + 1"
    return dotted(source) or None


def _start(source: ast.expr) -> int | str | None:
    if not isinstance(source, ast.Call):
        return None
    arguments = [*source.args, *(each.value for each in source.keywords if each.arg == "start")]
    match dotted(source.func).rpartition(".")[2], arguments:
        case ("range" | "trange", [_]) | ("count", []):
            return 0
        case ("range" | "trange" | "count", [first, *_]) | ("enumerate", [_, first]):
            return _number(first)
        case "enumerate" | "tqdm" | "zip", [wrapped, *_]:
            return _start(wrapped)
    return None
