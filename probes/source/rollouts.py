"""The variables that tell how many environment steps a loop makes."""

import ast
from typing import NamedTuple

from trainmon.probes.source.calls import steps_an_environment
from trainmon.probes.source.syncs import dotted

_MOST_NAMES = 12


class Rollout(NamedTuple):
    environment: str | None
    """The variable whose `step` it calls."""
    assigned: tuple[str, ...]
    """Observations and actions are among these."""
    collected: str | None
    """The list that a `while` fills, by one item a turn."""


def rollout_of(loop: ast.For | ast.While) -> Rollout | None:
    """Only for the innermost loop that acts, since each of its turns is one step in time."""
    nodes = [node for statement in loop.body for node in ast.walk(statement)]
    if not _acts(loop) or any(isinstance(n, ast.For | ast.While) and _acts(n) for n in nodes):
        return None
    assignments = [each for each in nodes if isinstance(each, ast.Assign)]
    stepping = (each.value for each in assignments if steps_an_environment(each))
    calls = (dotted(each.func) for each in stepping if isinstance(each, ast.Call))
    stored = (n for a in assignments for target in a.targets for n in ast.walk(target))
    names = (n.id for n in stored if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    return Rollout(
        next(calls, "").removesuffix(".step") or None,
        tuple(dict.fromkeys(names))[:_MOST_NAMES],
        _collected(loop),
    )


def _acts(loop: ast.AST) -> bool:
    nodes = list(ast.walk(loop))
    methods = {each.attr for each in nodes if isinstance(each, ast.Attribute)}
    return any(map(steps_an_environment, nodes)) or methods >= {"send", "recv"}


def _collected(loop: ast.For | ast.While) -> str | None:
    match loop:
        case ast.While(test=ast.Compare(left=ast.Call(ast.Name("len"), [filled]))):
            calls = (each.value for each in loop.body if isinstance(each, ast.Expr))
            called = [dotted(each.func) for each in calls if isinstance(each, ast.Call)]
            return dotted(filled) if called.count(f"{dotted(filled)}.append") == 1 else None
    return None
