"""Finds the tests that make code run only now and then, such as `if step % 500 == 0`."""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Guard(NamedTuple):
    """Its body runs when `counter % every == remainder`."""

    line: int
    function: str
    span: range
    """The lines of its function."""
    body: list[ast.stmt]
    counter: ast.expr
    every: ast.expr
    remainder: ast.expr
    runs_on: bool = False

    @property
    def lines(self) -> tuple[int, int]:
        return self.body[0].lineno, self.body[-1].end_lineno or self.body[-1].lineno


def guards_in(tree: ast.Module) -> Iterator[Guard]:
    last = (tree.body[-1].end_lineno or 0) if tree.body else 0
    return _in_block(tree.body, "<module>", range(last + 1))


def path_of(node: ast.expr) -> str:
    """`a.b.c`, also for `a["b"].c`, or nothing for any other expression."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name) | ast.Subscript(owner, ast.Constant(value=str(name))):
            return (start := path_of(owner)) and f"{start}.{name}"
    return ""


def value_of(node: ast.expr, number: Callable[[str], int | None]) -> int | None:
    """Works out a sum or product of constants and variables, whose values `number` reads."""
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.BinOp(left, operator, right):
            first, second = value_of(left, number), value_of(right, number)
            if first is None or second is None:
                return None
            results = {ast.Add: first + second, ast.Sub: first - second, ast.Mult: first * second}
            results |= {ast.FloorDiv: first // second} if second else {}
            return next(
                (each for kind, each in results.items() if isinstance(operator, kind)), None
            )
    return number(path) if (path := path_of(node)) else None


def _in_block(block: list[ast.stmt], function: str, span: range) -> Iterator[Guard]:
    for index, statement in enumerate(block):
        if isinstance(statement, _FUNCTIONS):
            own = range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)
            for line, parts in _schedules(statement.decorator_list):
                yield Guard(line, statement.name, own, statement.body, *parts, runs_on=True)
            yield from _in_block(statement.body, statement.name, own)
            continue
        if isinstance(statement, ast.If):
            leaves = isinstance(statement.body[-1], ast.Continue | ast.Return)
            for holds, parts in _modulo_tests(statement.test):
                body = statement.body if holds else block[index + 1 :] if leaves else []
                if body:
                    yield Guard(statement.lineno, function, span, body, *parts)
        for name in ("body", "orelse", "finalbody"):
            yield from _in_block(getattr(statement, name, []), function, span)


def _schedules(
    decorators: list[ast.expr],
) -> Iterator[tuple[int, tuple[ast.expr, ast.expr, ast.expr]]]:
    """Such as `@trainer.on(Events.ITERATION_COMPLETED(every=500))`."""
    for decorator in decorators:
        match decorator:
            case ast.Call(
                ast.Attribute(engine, "on"),
                [ast.Call(ast.Attribute(_, event), [], [ast.keyword("every", every)])],
            ):
                counted = "epoch" if event.startswith("EPOCH") else "iteration"
                counter = ast.Attribute(ast.Attribute(engine, "state"), counted)
                yield decorator.lineno, (counter, every, ast.Constant(0))


def _modulo_tests(test: ast.expr) -> Iterator[tuple[bool, tuple[ast.expr, ast.expr, ast.expr]]]:
    """Each with whether it is true, and not false, when its turn has come."""
    zero = ast.Constant(0)
    match test:
        case ast.BoolOp(values=values):
            yield from (each for value in values for each in _modulo_tests(value))
        case ast.Compare(ast.BinOp(counter, ast.Mod(), every), [ast.Eq() | ast.NotEq()], [rest]):
            yield isinstance(test.ops[0], ast.Eq), (counter, every, rest)
        case ast.UnaryOp(ast.Not(), ast.BinOp(counter, ast.Mod(), every)):
            yield True, (counter, every, zero)
        case ast.BinOp(counter, ast.Mod(), every):
            yield False, (counter, every, zero)
