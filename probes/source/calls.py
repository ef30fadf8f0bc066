"""Operations that have no Python frame of their own, so that only the source shows them."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from trainmon.probes.source.syncs import dotted, implicit_syncs, sync_in_call
from trainmon.schema.tick import NEW_ITERATOR, NON_BLOCKING, Tag

# In order of precedence, for a line with several. Syncs take more than a name to recognise.
_TAGGED_CALLS: dict[Tag, tuple[str, ...]] = {
    "collect": ("gc.collect", ".empty_cache"),
    "act": (),
    "sync": (),
    "save": ("pickle.dump", "joblib.dump", "torch.save", ".savez", ".savez_compressed"),
    "copy": (".cuda", ".to"),
    "read": (
        *("open", ".open", ".load", ".read", ".readline", ".readinto", ".read_bytes", ".pread"),
        *(".read_text", ".fromfile", ".loadtxt", ".read_csv", ".read_parquet", "urlopen"),
    ),
    "decode": (".imread", ".imdecode", ".loads", ".read_image", ".decode_image", ".decode_jpeg"),
    "update": (),
    "sleep": ("time.sleep", "sleep"),
    "next": ("next",),
    "await": (".wait",),
    "write": ("print", ".write", ".writelines", ".writerow", ".writerows", ".flush", ".fsync"),
}
_DTYPE = re.compile(r"torch\.(b?float\d*|u?int\d*|long|half|double|bool)|(.*[._])?dtype")
_DISTRIBUTED = re.compile(r"(.*\.)?((TCP|File)Store|ProcessGroup\w+)")
_PRECEDENCE = list(_TAGGED_CALLS)
_TAGS = {call: tag for tag, calls in _TAGGED_CALLS.items() for call in calls}


class Operation(NamedTuple):
    tag: Tag
    call: str


def precedence(operation: Operation) -> tuple[bool, int, bool]:
    """A call that is written out comes before a sync that is only possible."""
    call = operation.call
    return not call.endswith(")"), _PRECEDENCE.index(operation.tag), not call.startswith(".")


def operations_in(node: ast.AST) -> Iterator[tuple[int, Operation]]:
    """Of this node alone, with their lines."""
    if isinstance(node, ast.Call) and (operation := _operation_of(node)):
        # Python versions differ in which line of a long call they report.
        for line in {node.lineno, node.func.end_lineno or node.lineno}:
            yield line, operation
    if isinstance(node, ast.AugAssign | ast.Expr) and _applies_gradients(node):
        yield node.lineno, Operation("update", "an update by hand")
    for line, name in implicit_syncs(node):
        yield line, Operation("sync", name)


def steps_an_environment(node: ast.AST) -> bool:
    """An optimizer's or a scheduler's `step` has no result that anybody keeps."""
    match node:
        case ast.Assign(value=ast.Call(ast.Attribute(owner, "step"), [_, *_])):
            return dotted(owner) != "self"
    return False


def carries_its_state(assignment: ast.Assign) -> bool:
    """The call is given a variable that it assigns, where an environment is given an action."""
    arguments = getattr(assignment.value, "args", ())
    given = (part for each in arguments for part in getattr(each, "elts", [each]))
    assigned = {each.id for each in ast.walk(assignment.targets[0]) if isinstance(each, ast.Name)}
    return any(isinstance(each, ast.Name) and each.id in assigned for each in given)


def is_a_solver(assignment: ast.Assign) -> bool:
    """It gives back only the next value of one of several arguments, and so no reward."""
    has_several = len(getattr(assignment.value, "args", ())) > 1
    gives_one = isinstance(assignment.targets[0], ast.Name)
    return has_several and gives_one and carries_its_state(assignment)


def _applies_gradients(statement: ast.AugAssign | ast.Expr) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(attr=method))) if method.endswith("_"):
            pass
        case ast.AugAssign(op=ast.Sub()):
            pass
        case _:
            return False
    return any(getattr(each, "attr", None) == "grad" for each in ast.walk(statement))


def _operation_of(call: ast.Call) -> Operation | None:
    if sync := sync_in_call(call):
        return Operation("sync", sync)
    if _takes_a_first_item(call):
        return Operation("next", NEW_ITERATOR)
    name = dotted(call.func)
    if _DISTRIBUTED.fullmatch(name):
        return Operation("await", f"{name.rpartition('.')[2]}()")
    if isinstance(call.func, ast.Attribute) and name not in _TAGS:
        name = f".{call.func.attr}"
    tag = _TAGS.get(name)
    if tag == "copy":
        return _copy(name, call)
    return Operation(tag, f"{name}()") if tag else None


def _takes_a_first_item(call: ast.Call) -> bool:
    match call:
        case ast.Call(ast.Name("next"), [ast.Call(starter), *_]):
            pass
        case ast.Call(ast.Attribute(ast.Call(starter), "next" | "__next__")):
            pass
        case _:
            return False
    return dotted(starter) == "iter" or getattr(starter, "attr", None) == "__iter__"


def _copy(name: str, call: ast.Call) -> Operation | None:
    keywords = {each.arg: each.value for each in call.keywords}
    to_a_device = "device" in keywords or not all(_DTYPE.fullmatch(dotted(a)) for a in call.args)
    if name == ".to" and not to_a_device:
        return None
    blocks = getattr(keywords.get("non_blocking", ast.Constant(False)), "value", True) is False
    return Operation("copy", f"{name}({'' if blocks else NON_BLOCKING})")
