"""What a source file's syntax says of each line: its loops, their counters, and telling calls."""

import ast
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field

from trainmon.probes.calls import Operation, operation_of, precedence
from trainmon.records.progress import Loop

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

Stride = int | str
"""How much a counter rises a turn: a number, or the local variable that holds it."""


@dataclass
class Syntax:
    operations: dict[int, Operation] = field(default_factory=dict)
    loops: dict[int, tuple[Loop, ...]] = field(default_factory=dict)
    strides: dict[tuple[int, str], Stride] = field(default_factory=dict)
    """By the loop's line and the counter's name."""


def read_syntax(source: str) -> Syntax:
    """Empty for source that this Python cannot parse, such as a newer version's."""
    syntax = Syntax()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They would be printed over the screen.
            tree = ast.parse(source)
        _visit(tree, (), syntax)
    except (SyntaxError, ValueError, RecursionError):
        return Syntax()
    return syntax


def _visit(node: ast.AST, loops: tuple[Loop, ...], syntax: Syntax) -> None:
    if isinstance(node, _SCOPES) and loops:
        loops = ()
        syntax.loops.update(dict.fromkeys(_lines(node), loops))
    elif isinstance(node, (ast.For, ast.While, *_COMPREHENSIONS)):
        counters = dict(_counters(node.target, node.iter)) if isinstance(node, ast.For) else {}
        syntax.strides.update({(node.lineno, name): each for name, each in counters.items()})
        loops = (*loops, Loop(node.lineno, tuple(counters), tuple(_tallies(node)), _trains(node)))
        syntax.loops.update(dict.fromkeys(_lines(node), loops))
    elif isinstance(node, ast.Call) and (operation := operation_of(node)):
        # Python versions differ in which line of a long call they report.
        for line in {node.lineno, node.func.end_lineno or node.lineno}:
            rivals = (syntax.operations.get(line, operation), operation)
            syntax.operations[line] = min(rivals, key=precedence)
    for child in ast.iter_child_nodes(node):
        _visit(child, loops, syntax)


def _lines(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _trains(loop: ast.AST) -> bool:
    return any(getattr(node, "attr", None) == "backward" for node in ast.walk(loop))


def _tallies(loop: ast.AST) -> Iterator[str]:
    if isinstance(loop, ast.For | ast.While):
        for statement in loop.body:
            match statement:
                case ast.AugAssign(ast.Name(id=name), ast.Add(), ast.Constant(value=1)):
                    yield name


def _counters(target: ast.expr, source: ast.expr) -> Iterator[tuple[str, Stride]]:
    if not isinstance(source, ast.Call):
        return
    callee = getattr(source.func, "id", None) or getattr(source.func, "attr", None)
    match callee, target, source.args:
        case "enumerate", ast.Tuple(elts=[ast.Name(id=name), *_]), _:
            yield name, 1
        case "range" | "trange", ast.Name(id=name), [_, _, stride]:
            match stride:
                case ast.Constant(value=int(step)) | ast.Name(id=step):
                    yield name, step
        case "range" | "trange" | "count", ast.Name(id=name), _:
            yield name, 1
        case "zip", ast.Tuple(elts=targets), sources:
            for pair in zip(targets, sources, strict=False):
                yield from _counters(*pair)
        case "tqdm" | "track", _, [wrapped, *_]:
            yield from _counters(target, wrapped)
