"""What a loop's body shows of its purpose."""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from trainmon.probes.source.syncs import dotted

_CHOOSING = {"multinomial", "argmax", "topk", "sample"}
_CALLING_A_SERVER = {"request", "getresponse", "urlopen", "post", "put", "connect", "sendall"}
_WITHOUT_GRADIENTS = ("no_grad", "inference_mode")
_ENDLESS = ("count", "cycle")


def is_endless(loop: ast.For | ast.While) -> bool:
    if isinstance(loop, ast.While):
        return isinstance(loop.test, ast.Constant) and bool(loop.test.value)
    return isinstance(loop.iter, ast.Call) and _name(loop.iter.func) in _ENDLESS


def is_sequential(loop: ast.For | ast.While) -> bool:
    """A turn reads what the last one assigned, and does more than add to it."""
    read: set[str] = set()
    assigned = _targets(loop.target) if isinstance(loop, ast.For) else set()
    for each in _assignments(loop):
        targets = set().union(*map(_targets, each.targets))
        value = each.value
        if isinstance(value, ast.BinOp) and dotted(value.left) in targets:
            value = value.right
        read |= _reads(value) - assigned
        if targets & read:
            return True
        assigned |= targets
    return False


def is_shared(loop: ast.For | ast.While, trains: Callable[[ast.AST], bool]) -> bool:
    """Whether it `trains` in one branch alone of a test that none of its turns changes."""
    names = (each for each in ast.walk(loop) if isinstance(each, ast.Name | ast.Attribute))
    changed = {dotted(each) for each in names if isinstance(each.ctx, ast.Store)}

    def is_fixed(test: ast.expr) -> bool:
        parts = [each for each in ast.walk(test) if isinstance(each, ast.expr)]
        return not any(isinstance(e, ast.Call) or dotted(e) in changed - {""} for e in parts)

    return any(
        is_fixed(each.test) and any(map(trains, each.body)) != any(map(trains, each.orelse))
        for each in ast.walk(loop)
        if isinstance(each, ast.If)
    )


def is_itemwise(loop: ast.For | ast.While) -> bool:
    """Whether a turn makes a batch of one: `x.unsqueeze(0)`, `x[None]` or `x[i : i + 1]`."""
    return any(map(_makes_a_batch_of_one, ast.walk(loop)))


def _makes_a_batch_of_one(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Attribute(attr="unsqueeze" | "expand_dims"), [*_, ast.Constant(value=0)]):
            return True
        case ast.Subscript(slice=ast.Constant(value=None)):
            return True
        case ast.Subscript(
            slice=ast.Slice(ast.Name(first), ast.BinOp(ast.Name(same), ast.Add(), ast.Constant(1)))
        ):
            return first == same
    return False


def purpose_of(
    loop: ast.For | ast.While,
    calls: Iterable[ast.Call],
    gradients: bool,
    acts: Callable[[ast.AST], bool],
) -> Literal["rollout", "generation", "requests"] | None:
    """`calls` are all that the loop reaches within its file."""
    names = {_name(call.func) for call in calls}
    if any(map(acts, ast.walk(loop))) or names >= {"send", "recv"}:
        return "rollout"
    gradients = gradients and names.isdisjoint(_WITHOUT_GRADIENTS)
    if not gradients and names & _CHOOSING and _feeds_its_choice_back(loop):
        return "generation"
    return "requests" if names & _CALLING_A_SERVER else None


def stops_gradients(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        guards = [each.context_expr for each in node.items]
    else:
        guards = getattr(node, "decorator_list", [])
    return any(_name(getattr(each, "func", each)) in _WITHOUT_GRADIENTS for each in guards)


def _feeds_its_choice_back(loop: ast.For | ast.While) -> bool:
    given: set[str] = set()
    chosen: set[str] = set()
    for each in _assignments(loop):
        calls = (call for call in ast.walk(each.value) if isinstance(call, ast.Call))
        if not chosen:
            given |= _reads(each.value)
        if any(_name(call.func) in _CHOOSING for call in calls) or chosen & _reads(each.value):
            chosen.update(*map(_bases, each.targets))
    fresh = _targets(loop.target) if isinstance(loop, ast.For) else set()
    return bool((chosen & given) - fresh - _summed(loop))


def _summed(loop: ast.AST) -> set[str]:
    adding = (e for e in _assignments(loop) if isinstance(e.value, ast.BinOp))
    return {dotted(each.targets[0]) for each in adding}


def _assignments(loop: ast.AST) -> Iterator[ast.Assign]:
    found = (each for each in ast.walk(loop) if isinstance(each, ast.Assign))
    return iter(sorted(found, key=lambda each: each.lineno))


def _targets(target: ast.expr) -> set[str]:
    parts = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    return set(map(dotted, parts)) - {""}


def _bases(target: ast.expr) -> set[str]:
    return _bases(target.value) if isinstance(target, ast.Subscript) else _targets(target)


def _reads(value: ast.expr) -> set[str]:
    return {dotted(n) for n in ast.walk(value) if isinstance(n, ast.Name | ast.Attribute)} - {""}


def _name(function: ast.expr) -> str:
    return getattr(function, "attr", None) or getattr(function, "id", "")
