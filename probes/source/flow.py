"""Which lines of a function compute what it calls backward on, or what it returns."""

import ast
from collections.abc import Callable, Iterator

from trainmon.probes.source.syncs import dotted
from trainmon.schema.tick import Flow

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_GATHERING = ("append", "extend", "update", "add", "insert")


def flows_in(tree: ast.Module, functions: list[_Function], may_train: bool) -> dict[int, Flow]:
    """For the lines that are not aside."""
    stepping = {each.name for each in functions if may_train and _steps(each)}

    def calls_backward(statement: ast.AST) -> bool:
        calls = (each for each in ast.walk(statement) if isinstance(each, ast.Call))
        return any(_is_backward(c) or dotted(c.func).rpartition(".")[2] in stepping for c in calls)

    flows: dict[int, Flow] = {}
    for body in (tree.body, *(each.body for each in functions)):
        flows.update(dict.fromkeys(_slice(body, _returns), "result"))
        learning = _slice(body, calls_backward) if may_train else set()
        # What a function without backward returns may still feed its caller's loss.
        checks = (line for line in _evaluating(body, set()) if learning or line not in flows)
        flows.update(dict.fromkeys(checks, "evaluation"))
        flows.update(dict.fromkeys(learning, "backward"))
    return flows


def _evaluating(block: list[ast.stmt], switched: set[str]) -> Iterator[int]:
    """The lines that use a model after its `eval()`, and before its `train()`."""
    switched = set(switched)
    for statement in block:
        match statement:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                pass
            case ast.Expr(ast.Call(ast.Attribute(model, "eval"), [])):
                switched.add(dotted(model))
            case ast.Expr(ast.Call(ast.Attribute(model, "train"))):
                switched.discard(dotted(model))
            case _ if blocks := list(_blocks(statement)):
                for inner in blocks:
                    yield from _evaluating(inner, switched)
            case _ if switched and not switched.isdisjoint(_names(statement)):
                yield from range(statement.lineno, (statement.end_lineno or statement.lineno) + 1)


def _steps(function: _Function) -> bool:
    """It calls backward on something that it is given."""
    given = {each.arg for each in function.args.args} - {"self"}
    calls = (each for each in ast.walk(function) if isinstance(each, ast.Call))
    return any(_is_backward(call) and not given.isdisjoint(_names(call)) for call in calls)


def _is_backward(call: ast.Call) -> bool:
    """Or a helper that is handed both the loss and the optimizer."""
    given = [dotted(each) for each in call.args]
    hands_over = any("loss" in each for each in given) and any("optim" in each for each in given)
    by_autograd = dotted(call.func).endswith("autograd.grad")
    return getattr(call.func, "attr", None) == "backward" or by_autograd or hands_over


def _returns(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Return) or isinstance(
        getattr(statement, "value", None), ast.Yield | ast.YieldFrom
    )


def _slice(body: list[ast.stmt], is_goal: Callable[[ast.AST], bool]) -> set[int]:
    """The lines that a goal depends on, within one pass through the code before it."""
    needed: set[str] = set()
    lines: set[int] = set()

    def keep(node: ast.stmt | ast.expr) -> None:
        needed.update(_names(node))
        lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))

    def follow(statements: list[ast.stmt]) -> bool:
        found = False
        for statement in reversed(statements):
            if isinstance(statement, _Function | ast.ClassDef):
                continue
            if not (blocks := list(_blocks(statement))):
                found |= (goal := is_goal(statement))
                if goal or not needed.isdisjoint(_changed(statement)):
                    keep(statement)
                continue
            inside = [follow(block) for block in reversed(blocks)]
            if isinstance(statement, ast.For | ast.While) and not any(inside):
                follow(statement.body)  # Each turn builds on the one before.
            if isinstance(statement, ast.For) and not needed.isdisjoint(_names(statement.target)):
                keep(statement.iter)
            found |= any(inside)
        return found

    follow(body)
    return lines


def _blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    if isinstance(getattr(statement, "body", None), list):
        yield getattr(statement, "body", [])
    for part in (*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
        yield part.body
    yield from filter(None, (getattr(statement, name, []) for name in ("orelse", "finalbody")))


def _changed(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.Assign(targets):
            return set().union(*map(_assigned, targets))
        case ast.AugAssign(target) | ast.AnnAssign(target):
            return _assigned(target)
        case ast.Expr(ast.Call(ast.Attribute(owner, method))):
            return _assigned(owner) if method in _GATHERING or method.endswith("_") else set()
    return set()


def _assigned(target: ast.expr) -> set[str]:
    match target:
        case ast.Tuple(parts) | ast.List(parts):
            return set().union(*map(_assigned, parts))
        case ast.Subscript(inner) | ast.Starred(inner):
            return _assigned(inner)
    return {dotted(target)}


def _names(node: ast.AST) -> set[str]:
    return {dotted(n) for n in ast.walk(node) if isinstance(n, ast.Name | ast.Attribute)} - {""}
