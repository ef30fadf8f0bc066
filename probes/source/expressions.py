"""Works out simple expressions of the job's source, from the values that its variables have."""

import ast
import operator
from collections.abc import Callable
from typing import Any

_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
Numbers = Callable[[str], int | None]
"""Reads the whole number at a path."""
Truths = Callable[[str], bool | None]
"""Reads whether the value at a path counts as true."""


def path_of(node: ast.expr) -> str:
    """`a.b.c`, also for `a["b"].c`, or nothing for any other expression."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(owner, name) | ast.Subscript(owner, ast.Constant(value=str(name))):
            return (start := path_of(owner)) and f"{start}.{name}"
    return ""


def value_of(node: ast.expr, number: Numbers) -> int | None:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
            first, second = value_of(left, number), value_of(right, number)
            if first is None or second is None or (isinstance(sign, ast.FloorDiv) and not second):
                return None
            return _ARITHMETIC[type(sign)](first, second)
    return number(path) if (path := path_of(node)) else None


def truth_of(test: ast.expr, number: Numbers, truth: Truths) -> bool | None:
    """None if it cannot be told, as of any modulo."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            inner = truth_of(operand, number, truth)
            return None if inner is None else not inner
        case ast.BoolOp(joint, values):
            decisive = isinstance(joint, ast.Or)
            parts = [truth_of(each, number, truth) for each in values]
            return decisive if decisive in parts else None if None in parts else not decisive
        case ast.Compare(left, [ast.Is() | ast.IsNot() as sign], [ast.Constant(value=None)]):
            is_set = truth_of(left, number, truth)
            return None if is_set is None else is_set == isinstance(sign, ast.IsNot)
        case ast.Compare(left, [sign], [right]) if type(sign) in _COMPARISONS:
            first, second = value_of(left, number), value_of(right, number)
            return None if None in (first, second) else _COMPARISONS[type(sign)](first, second)
    return truth(path) if (path := path_of(test)) else None
