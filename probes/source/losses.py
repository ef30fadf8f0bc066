"""Finds the variables that hold a function's loss."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from trainmon.probes.source.expressions import path_of

_TO_THE_HOST = {"item", "cpu", "tolist", "numpy", "detach", "mean", "float"}
_KEPT_AT = {"append": "[-1]", "update": ".val"}
"""Where a list keeps its latest, and where the usual AverageMeter does."""


class LossNames(NamedTuple):
    name: str
    """What the function calls backward on."""
    copies: tuple[str, ...]
    """The paths at which it keeps the latest value as a number. No sum is among them, since one
    NaN would stay in that."""


def losses_in(tree: ast.Module) -> dict[str, LossNames]:
    """By function. Of several losses, as a GAN has, it is the last."""
    functions = (each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef))
    bodies = {each.name: each.body for each in functions} | {"<module>": tree.body}
    found = {}
    for function, body in bodies.items():
        nodes = [node for statement in body for node in _own_nodes(statement)]
        if names := list(filter(None, map(_differentiated, nodes))):
            copies = (_copy(node, names[-1]) for node in nodes)
            found[function] = LossNames(names[-1], tuple(filter(None, copies)))
    return found


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _own_nodes(child)


def _differentiated(node: ast.AST) -> str:
    """From `loss.backward()`, `scaler.scale(loss).backward()` or `engine.backward(loss)`."""
    match node:
        case ast.Call(ast.Attribute(_, "backward"), [given]):
            return _root(given)
        case ast.Call(ast.Attribute(owner, "backward"), []):
            return _root(owner)
    return ""


def _root(value: ast.expr) -> str:
    match value:
        case ast.Call(ast.Attribute(_, "scale"), [inner]) | ast.BinOp(inner, ast.Div()):
            return _root(inner)
    return path_of(value)


def _copy(node: ast.AST, loss: str) -> str:
    match node:
        case ast.Assign([target], value) if _is_read_from(value, loss):
            return path_of(target)
        case ast.Call(ast.Attribute(owner, method), [value, *_]) if method in _KEPT_AT:
            holder = path_of(owner)
            return holder + _KEPT_AT[method] if holder and _is_read_from(value, loss) else ""
    return ""


def _is_read_from(value: ast.expr, loss: str) -> bool:
    match value:
        case ast.Call(ast.Attribute(inner, method), []) if method in _TO_THE_HOST:
            return path_of(inner) == loss or _is_read_from(inner, loss)
        case ast.Call(ast.Name("float"), [inner]):
            return path_of(inner) == loss or _is_read_from(inner, loss)
        case ast.BinOp(inner, ast.Mult()):  # As when an accumulation's division is undone.
            return _is_read_from(inner, loss)
    return False
