"""Finds the lines of a training loop that keep each step's graph, as `total += loss` does."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence

from trainmon.probes.source.purposes import stops_gradients
from trainmon.probes.source.syncs import dotted
from trainmon.schema.progress import Keeping

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Loop = ast.For | ast.While
_KEEP_THE_GRAPH = {"mean", "sum", "cpu", "cuda", "to", "float", "clone", "squeeze", "unsqueeze"}
"""Methods of a tensor. Any call that is not known to keep the graph is taken to end it."""
_EMPTYING = {"clear", "pop", "popleft"}
_A_LOSS = re.compile(r"(?i)loss|criterion|entropy")
_A_MODEL = re.compile(r"(?i)(model|net|network)$")


def keepings_in(
    loop: _Loop, outer: Sequence[ast.AST], functions: Mapping[str, _Function]
) -> tuple[Keeping, ...]:
    """`outer` are the function or module and the loops around it, outermost first."""
    statements = list(_statements(loop.body))
    found = []
    for statement, attached in _with_attached(statements, functions):
        store, value = _gathered(statement)
        if not (store and value and _carries(value, attached)):
            continue
        if not _goes_to_backward(store, outer[0]) and _only_grows(store, loop, outer[0]):
            emptied = any(_is_emptied(store, each) for each in outer[1:])
            found.append(Keeping(statement.lineno, _is_a_sum(statement), emptied))
    return tuple(found)


def _statements(block: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The simple ones, in order. A sum that is made without gradients has no graph."""
    for statement in block:
        match statement:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                pass
            case ast.With(body=body) if stops_gradients(statement):
                yield from (each for each in _statements(body) if not _is_a_sum(each))
            case ast.With(body=body):
                yield from _statements(body)
            case ast.If() | ast.For() | ast.While() | ast.Try():
                yield from _statements([*statement.body, *statement.orelse])
            case _:
                yield statement


def _with_attached(
    statements: list[ast.stmt], functions: Mapping[str, _Function]
) -> Iterator[tuple[ast.stmt, set[str]]]:
    """Each statement, with the variables that hold a differentiated tensor before it."""
    origins = _origins(statements)
    attached: set[str] = set()
    for statement in statements:
        yield statement, attached
        match statement:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                gained = origins.get(statement, set()) | _returned(target, value, functions)
                if dotted(target) and _carries(value, attached):
                    gained.add(dotted(target))
                attached = (attached - set(_names_of(target))) | gained
            case ast.Expr(ast.Call(ast.Attribute(owner, "detach_"))):
                attached = attached - {dotted(owner)}


def _origins(statements: list[ast.stmt]) -> dict[ast.stmt, set[str]]:
    """The assignments that backward surely reaches, found by reading backwards."""
    origins: dict[ast.stmt, set[str]] = {}
    wanted: set[str] = set()
    outputs: set[str] = set()
    for statement in reversed(statements):
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(owner, "backward"), arguments)):
                # The loss is either, as in `accelerator.backward(loss)`.
                wanted.update(*map(_terms, [owner, *arguments[:1]]))
            case ast.Assign([target], value):
                names = set(_names_of(target))
                is_output = isinstance(value, ast.Call) and _A_MODEL.search(dotted(value.func))
                reached = names & (wanted | outputs if is_output else wanted)
                wanted, outputs = wanted - names, outputs - names
                # A total that starts as a number is a tensor only once a term is added.
                if reached and not isinstance(value, ast.Constant):
                    origins[statement] = reached
                    wanted |= _terms(value)
                    outputs |= _prediction(value)
    return origins


def _terms(value: ast.expr) -> set[str]:
    """The variables through which a gradient surely flows. A factor may be a plain number."""
    match value:
        case ast.BinOp(left, ast.Add() | ast.Sub(), right):
            return _terms(left) | _terms(right)
        case ast.BinOp(left, ast.Div(), _) | ast.BinOp(left, ast.Mult(), ast.Constant()):
            return _terms(left)
        case ast.BinOp(ast.Constant(), ast.Mult(), right):
            return _terms(right)
        case ast.Call(ast.Attribute(_, "scale"), [scaled]):
            return _terms(scaled)
        case ast.Call(ast.Attribute(owner, method)) if method in _KEEP_THE_GRAPH:
            return _terms(owner)
    return {dotted(value)} - {""}


def _prediction(value: ast.expr) -> set[str]:
    """What a loss function is given first."""
    match value:
        case ast.Call(function, [first, _, *_]) if _A_LOSS.search(dotted(function)):
            return _terms(first)
    return set()


def _returned(target: ast.expr, value: ast.expr, functions: Mapping[str, _Function]) -> set[str]:
    """Those of the targets to which a function of this file returns its loss, not detached."""
    function = functions.get(dotted(value.func)) if isinstance(value, ast.Call) else None
    if function is None:
        return set()
    for statement, attached in _with_attached(list(_statements(function.body)), {}):
        if isinstance(statement, ast.Return) and statement.value and attached:
            names, results = _names_of(target), _parts(statement.value)
            pairs = zip(names, results, strict=True) if len(names) == len(results) else ()
            return {name for name, result in pairs if name and _carries(result, attached)}
    return set()


def _carries(value: ast.expr, attached: set[str]) -> bool:
    """Whether it may hold the graph of one of those variables."""
    match value:
        case ast.BinOp(one, _, other) | ast.IfExp(_, one, other):
            parts = [one, other]
        case ast.UnaryOp(ast.USub(), inner):
            parts = [inner]
        case ast.Call(ast.Attribute(owner, method)) if method in _KEEP_THE_GRAPH:
            parts = [owner]
        case ast.Tuple(elements) | ast.List(elements) | ast.Dict(_, elements):
            parts = elements
        case _:
            return dotted(value) in attached
    return any(_carries(each, attached) for each in parts)


def _gathered(statement: ast.stmt) -> tuple[str, ast.expr | None]:
    """The sum or the list that it adds to, and what it adds."""
    match statement:
        case ast.AugAssign(target, ast.Add(), value):
            return _base(target), value
        case ast.Assign([target], ast.BinOp(_, ast.Add()) as value) if _reads(value, _base(target)):
            return _base(target), value
        case ast.Expr(ast.Call(ast.Attribute(owner, "append"), [value])):
            return _base(owner), value
    return "", None


def _is_a_sum(statement: ast.stmt) -> bool:
    return bool(_gathered(statement)[0]) and not isinstance(statement, ast.Expr)


def _goes_to_backward(store: str, scope: ast.AST) -> bool:
    """Directly, or through any assignments of its function, in whatever order."""
    nodes = list(ast.walk(scope))
    calls = (each for each in nodes if isinstance(each, ast.Call))
    reading: list[ast.AST] = [e for e in calls if getattr(e.func, "attr", None) == "backward"]
    waiting = [each for each in nodes if isinstance(each, ast.Assign | ast.AugAssign)]
    needed: set[str] = set()
    while reading:
        needed |= {name for each in reading for name in _variables(each)}
        feeding = [each for each in waiting if not needed.isdisjoint(_assigned(each))]
        waiting = [each for each in waiting if each not in feeding]
        reading = [each.value for each in feeding]
    return store in needed


def _only_grows(store: str, loop: _Loop, scope: ast.AST) -> bool:
    """The loop never empties it, and it is no deque with a `maxlen`."""
    assignments = (each for each in ast.walk(scope) if isinstance(each, ast.Assign))
    values = (each.value for each in assignments if store in _assigned(each))
    calls = (node for value in values for node in ast.walk(value) if isinstance(node, ast.Call))
    is_bounded = any(dotted(each.func).endswith("deque") for each in calls)
    return not (is_bounded or _is_emptied(store, loop))


def _is_emptied(store: str, within: ast.AST) -> bool:
    for node in ast.walk(within):
        match node:
            case ast.Assign() if store in _assigned(node) and _gathered(node)[0] != store:
                return True
            case ast.Delete(targets) if store in map(_base, targets):
                return True
            case ast.Call(ast.Attribute(owner, method)) if _base(owner) == store:
                if method in _EMPTYING or method.endswith("_"):
                    return True
    return False


def _assigned(statement: ast.Assign | ast.AugAssign) -> set[str]:
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return {_base(part) for target in targets for part in _parts(target)} - {""}


def _parts(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple | ast.List) else [node]


def _names_of(target: ast.expr) -> list[str]:
    return [dotted(each) for each in _parts(target)]


def _base(node: ast.expr) -> str:
    """`history` for `history["loss"]`."""
    return _base(node.value) if isinstance(node, ast.Subscript) else dotted(node)


def _variables(node: ast.AST) -> set[str]:
    found = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
    return set(map(dotted, found)) - {""}


def _reads(value: ast.expr, name: str) -> bool:
    return name in _variables(value)
