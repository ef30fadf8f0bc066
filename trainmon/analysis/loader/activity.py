"""What sort of work a stack of the loader is doing."""

from typing import Literal

from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import Code
from trainmon.frameworks.pattern import Pattern, any_found, first_match
from trainmon.schema.samples import Stack

Activity = Literal["reading", "decoding", "a transform", "a table lookup", "collation"]

_ACTIVITIES: dict[Activity, tuple[Pattern, ...]] = {
    "collation": (Pattern("torch/utils/data/_utils/collate.py"), Pattern("", r"(?i).*collat.*")),
    "decoding": (
        Pattern("PIL/ImageFile.py", "load"),
        Pattern("", r"(?i).*(decode|imread|read_image|read_video).*"),
        Pattern("json/decoder.py"),
    ),
    "a table lookup": (Pattern("pandas/core/"), Pattern("sqlite3/")),
    "a transform": (
        Pattern("torchvision/transforms/"),
        Pattern("albumentations/"),
        Pattern("scipy/ndimage/"),
        Pattern("PIL/Image", "filter|resize|rotate|transform|enhance"),
        Pattern("", r"(?i).*(augment|transform).*"),
    ),
}
_ITEM_ACCESS = ("__getitem__", "__getitems__", "<listcomp>")


def beneath_fetch(stack: Stack) -> Stack:
    """Without a DataLoader, the stack must begin at the line that asks for a batch."""
    return stack[(first_match((patterns.FETCH,), stack) or 0) + 1 :]


def reads(stack: Stack, code: Code) -> bool:
    return any(code.tag(frame) in ("read", "decode") for frame in beneath_fetch(stack))


def activity_of(stack: Stack, code: Code) -> Activity | None:
    beneath = beneath_fetch(stack)
    fetch = stack[-len(beneath) - 1]
    # A map-style fetch calls only the data set and the collate function, whatever its name.
    if beneath and fetch.function.startswith("_Map") and beneath[0].name not in _ITEM_ACCESS:
        return "collation"
    for activity, rows in _ACTIVITIES.items():
        if any_found(rows, beneath):
            return activity
    tag = code.tag(beneath[-1]) if beneath else None
    return "reading" if tag == "read" else "decoding" if tag == "decode" else None
