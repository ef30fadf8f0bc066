"""Calls that have no Python frame of their own, so that only the source shows them."""

import ast
from typing import NamedTuple

from trainmon.records.tick import Tag

# In order of precedence, for a line with several.
_TAGGED_CALLS: dict[Tag, tuple[str, ...]] = {
    "collect": ("gc.collect", ".empty_cache"),
    "sync": (
        *(".item", ".cpu", ".tolist", ".synchronize", ".nonzero", ".masked_select"),
        *("float", "int", "bool"),
    ),
    "save": ("pickle.dump", "joblib.dump", "torch.save", ".savez", ".savez_compressed"),
    "copy": (".cuda", ".to"),
    "read": (
        *("open", ".open", ".load", ".read", ".readline", ".readinto", ".read_bytes", ".pread"),
        *(".read_text", ".fromfile", ".loadtxt", ".read_csv", ".read_parquet", "urlopen"),
    ),
    "decode": (".imread", ".imdecode", ".loads", ".read_image", ".decode_image", ".decode_jpeg"),
    "next": ("next",),
    "write": ("print", ".write", ".writelines", ".writerow", ".writerows", ".flush", ".fsync"),
}
_PRECEDENCE = list(_TAGGED_CALLS)
_TAGS = {call: tag for tag, calls in _TAGGED_CALLS.items() for call in calls}


class Operation(NamedTuple):
    tag: Tag
    call: str


def precedence(operation: Operation) -> tuple[int, bool]:
    return _PRECEDENCE.index(operation.tag), not operation.call.startswith(".")


def operation_of(call: ast.Call) -> Operation | None:
    match call.func:
        case ast.Attribute(value=ast.Name(id=module), attr=method) if f"{module}.{method}" in _TAGS:
            name = f"{module}.{method}"
        case ast.Attribute(attr=method):
            name = f".{method}"
        case ast.Name(id=function):
            name = function
        case _:
            return None
    tag = _TAGS.get(name)
    if tag is None:
        return None
    if name == ".to" and any(getattr(each, "value", None) == "cpu" for each in call.args):
        tag = "sync"
    return Operation(tag, f"{name}()")
