"""Which lines of a function compute what it calls backward on, or what it returns."""

import ast
import re
from collections.abc import Callable, Collection, Iterator

from trainmon.probes.source.syncs import dotted
from trainmon.schema.tick import Flow

Flows = dict[int, Flow | None]
"""For the lines that are not aside. None for one that may feed backward, or may not."""
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_MAY_TRAIN = r"backward|autograd\.grad|optim"
_GATHERING = ("append", "extend", "update", "add", "insert")


def flows_in(tree: ast.Module, source: str, seen: Collection[int] = ()) -> Flows:
    """`seen` are lines that were caught calling backward, perhaps through other files."""
    functions = list(_functions_in(tree.body))
    # Searching the text first spares a walk through every statement of a large library.
    telling = _lines_with(_MAY_TRAIN, source)
    stepping = {f.name for f in functions if not telling.isdisjoint(_lines(f)) and _steps(f)}
    telling |= _lines_with("|".join((_MAY_TRAIN, *stepping)), source) | set(seen)

    def calls_backward(statement: ast.stmt) -> bool:
        if telling.isdisjoint(_lines(statement)):
            return False
        if any(line in seen for line in _lines(statement)):
            return True
        calls = (each for each in ast.walk(statement) if isinstance(each, ast.Call))
        return any(_is_backward(c) or dotted(c.func).rpartition(".")[2] in stepping for c in calls)

    flows: Flows = {}
    for body in (tree.body, *(each.body for each in functions)):
        flows.update(dict.fromkeys(_Slice(_returns).of(body), "result"))
        learning = _Slice(calls_backward).of(body) if telling else set()
        # What a function without backward returns may still feed its caller's loss.
        checks = [line for line in _evaluating(body, set()) if learning or line not in flows]
        if learning:
            flows.update(dict.fromkeys(_Slice(calls_backward, possibly=True).of(body), None))
        flows.update(dict.fromkeys(checks, "evaluation"))
        flows.update(dict.fromkeys(learning, "backward"))
    return flows


def _lines_with(pattern: str, source: str) -> set[int]:
    search = re.compile(pattern).search
    return {number for number, line in enumerate(source.split("\n"), 1) if search(line)}


def _functions_in(block: list[ast.stmt]) -> Iterator[_Function]:
    for statement in block:
        if isinstance(statement, _Function):
            yield statement
        for inner in _blocks(statement):
            yield from _functions_in(inner)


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
                yield from _lines(statement)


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


def _returns(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Return) or isinstance(
        getattr(statement, "value", None), ast.Yield | ast.YieldFrom
    )


class _Slice:
    """The lines that a goal depends on, found by reading a function backwards.

    With `possibly`, also those that it may depend on: through an object that they change, or
    through what they leave for a loop's next turn.
    """

    def __init__(self, is_goal: Callable[[ast.stmt], bool], possibly: bool = False) -> None:
        self._is_goal, self._possibly = is_goal, possibly
        self._lines: set[int] = set()
        self._goals = 0

    def of(self, body: list[ast.stmt]) -> set[int]:
        self._before(body, set())
        return self._lines

    def _before(self, block: list[ast.stmt], needed: set[str]) -> set[str]:
        """The names that are needed before a block, given those that are needed after it."""
        for statement in reversed(block):
            if isinstance(statement, _Function | ast.ClassDef):
                continue
            if isinstance(statement, ast.For | ast.While):
                needed = needed | self._before_loop(statement, needed)
            elif isinstance(statement, ast.With):
                needed = self._before(statement.body, needed)
            elif blocks := list(_blocks(statement)):
                needed = needed.union(*(self._before(each, needed) for each in blocks))
            else:
                needed = self._before_statement(statement, needed)
        return needed

    def _before_loop(self, loop: ast.For | ast.While, after: set[str]) -> set[str]:
        goals = self._goals
        targets = _assigned(loop.target) if isinstance(loop, ast.For) else set()
        needed = self._before(loop.body, after | self._before(loop.orelse, after))
        carried = needed - targets - after
        # Each turn builds on the one before. Past a goal, that is a new step's business.
        if carried and (self._possibly or self._goals == goals):
            needed |= self._before(loop.body, after | carried)
        if isinstance(loop, ast.For) and not needed.isdisjoint(targets):
            self._lines.update(_lines(loop.iter))
            return (needed - targets) | _names(loop.iter)
        return needed

    def _before_statement(self, statement: ast.stmt, needed: set[str]) -> set[str]:
        changed = _changed(statement) | (_touched(statement) if self._possibly else set())
        is_goal = self._is_goal(statement)
        if not is_goal and needed.isdisjoint(changed):
            return needed
        self._goals += is_goal
        self._lines.update(_lines(statement))
        return (needed - _replaced(statement)) | _names(statement)


def _lines(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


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


def _touched(statement: ast.stmt) -> set[str]:
    """The objects that it may change within: by a call, or in an attribute."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(owner))):
            return _assigned(owner)
        case ast.Expr(ast.Call(ast.Name(called))):
            return {called}  # What is called for no result may keep a state, as a memory does.
    return {name.rpartition(".")[0] for name in _changed(statement)} - {""}


def _replaced(statement: ast.stmt) -> set[str]:
    """The variables whose earlier values are of no more use."""
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, ast.Store)}


def _assigned(target: ast.expr) -> set[str]:
    match target:
        case ast.Tuple(parts) | ast.List(parts):
            return set().union(*map(_assigned, parts))
        case ast.Subscript(inner) | ast.Starred(inner):
            return _assigned(inner)
    return {dotted(target)}


def _names(node: ast.AST) -> set[str]:
    """Those that it reads."""
    found = (each for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))
    names = {dotted(each) for each in found if not isinstance(each.ctx, ast.Store)}
    return (names | _changed(node) if isinstance(node, ast.AugAssign) else names) - {""}
