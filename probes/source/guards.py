"""Finds the code that runs only now and then: under `if step % 500 == 0`, or between epochs."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Modulo(NamedTuple):
    """It holds when `counter % every == remainder`."""

    counter: ast.expr
    every: ast.expr
    remainder: ast.expr
    runs_on: bool = False
    """The counter is known not to start again in each epoch."""


class Place(NamedTuple):
    function: str
    span: range
    """The lines of its function."""
    loop: int | None = None
    """The line of the innermost loop around it there."""
    conditions: tuple[ast.expr, ...] = ()
    """What must be true to get there."""


class Guard(NamedTuple):
    """A test by a modulo with what it guards or, without one, a loop with its body."""

    line: int
    place: Place
    body: list[ast.stmt]
    modulo: Modulo | None


def guards_in(tree: ast.Module) -> Iterator[Guard]:
    last = (tree.body[-1].end_lineno or 0) if tree.body else 0
    return _in_block(tree.body, Place("<module>", range(last + 1)))


def lines_of(block: list[ast.stmt]) -> tuple[int, int]:
    """The first and the last."""
    return block[0].lineno, block[-1].end_lineno or block[-1].lineno


def is_by_modulo(test: ast.expr) -> bool:
    return any(_modulo_tests(test))


def _in_block(block: list[ast.stmt], place: Place) -> Iterator[Guard]:
    for index, statement in enumerate(block):
        if isinstance(statement, _FUNCTIONS):
            first, last = lines_of([statement])
            own = Place(statement.name, range(first, last + 1))
            for line, modulo in _schedules(statement.decorator_list):
                yield Guard(line, own, statement.body, modulo)
            yield from _in_block(statement.body, own)
        elif isinstance(statement, ast.For | ast.While):
            inside = place._replace(loop=statement.lineno)
            yield Guard(statement.lineno, inside, statement.body, None)
            yield from _in_block(statement.body, inside)
        elif isinstance(statement, ast.If):
            yield from _in_test(statement, block[index + 1 :], place)
        else:
            for name in ("body", "finalbody"):
                yield from _in_block(getattr(statement, name, []), place)


def _in_test(test: ast.If, following: list[ast.stmt], place: Place) -> Iterator[Guard]:
    holds = place._replace(conditions=(*place.conditions, test.test))
    fails = place._replace(conditions=(*place.conditions, ast.UnaryOp(ast.Not(), test.test)))
    leaves = isinstance(test.body[-1], ast.Continue | ast.Return)
    for is_true, modulo in _modulo_tests(test.test):
        if is_true:
            yield Guard(test.lineno, holds, test.body, modulo)
        elif leaves and following:
            yield Guard(test.lineno, fails, following, modulo)
    yield from _in_block(test.body, holds)
    yield from _in_block(test.orelse, fails)


def _schedules(decorators: list[ast.expr]) -> Iterator[tuple[int, Modulo]]:
    """Such as `@trainer.on(Events.ITERATION_COMPLETED(every=500))`."""
    for decorator in decorators:
        match decorator:
            case ast.Call(
                ast.Attribute(engine, "on"),
                [ast.Call(ast.Attribute(_, event), [], [ast.keyword("every", every)])],
            ):
                counted = "epoch" if event.startswith("EPOCH") else "iteration"
                counter = ast.Attribute(ast.Attribute(engine, "state"), counted)
                yield decorator.lineno, Modulo(counter, every, ast.Constant(0), runs_on=True)


def _modulo_tests(test: ast.expr) -> Iterator[tuple[bool, Modulo]]:
    """Each with whether it is true, and not false, when its turn has come."""
    zero = ast.Constant(0)
    match test:
        case ast.BoolOp(values=values):
            yield from (each for value in values for each in _modulo_tests(value))
        case ast.Compare(ast.BinOp(counter, ast.Mod(), every), [ast.Eq() | ast.NotEq()], [rest]):
            yield isinstance(test.ops[0], ast.Eq), Modulo(counter, every, rest)
        case ast.UnaryOp(ast.Not(), ast.BinOp(counter, ast.Mod(), every)):
            yield True, Modulo(counter, every, zero)
        case ast.BinOp(counter, ast.Mod(), every):
            yield False, Modulo(counter, every, zero)
