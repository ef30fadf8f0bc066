"""Ends a saved report with a checksum of itself, which tells later whether anyone changed it."""

import hashlib
import os
import re
from pathlib import Path

_DIGITS = 16
"""Enough against accidents. It is no defence against someone who means to forge one."""
_BLANK = "0" * _DIGITS
_LABEL = "trainmon-checksum-"
_LAST = re.compile(rf"{_LABEL}([0-9a-f]{{{_DIGITS}}})".encode())
_TAIL_BYTES = 48
"""Holds the checksum and what closes any format after it."""
_BLOCK_BYTES = 1 << 20


def with_checksum(content: str, format: str) -> str:
    """The checksum is taken of the whole text, with zeros in its own place."""
    blank = _with_stamp(content, format, _LABEL + _BLANK)
    before, _, after = blank.rpartition(_LABEL + _BLANK)
    return before + _LABEL + hashlib.sha256(blank.encode()).hexdigest()[:_DIGITS] + after


def is_unchanged(path: Path) -> bool:
    """Whether the file is, byte for byte, what `with_checksum` once gave."""
    with path.open("rb") as file:
        left = file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
        tail = file.read()
        if not (found := _LAST.search(tail)):
            return False
        checksum = hashlib.sha256()
        file.seek(0)
        while block := file.read(min(left, _BLOCK_BYTES)):
            checksum.update(block)
            left -= len(block)
    checksum.update(tail.replace(found[0], (_LABEL + _BLANK).encode()))
    return checksum.hexdigest()[:_DIGITS].encode() == found[1]


def _with_stamp(content: str, format: str, stamp: str) -> str:
    """Each format gets it in a form that its readers pass over."""
    if format in ("json", "speedscope", "perfetto"):
        # Last, since Perfetto stops reading at a key that it does not know.
        members = content.rstrip().removesuffix("}").rstrip()
        return f'{members},\n  "checksum": "{stamp}"\n}}\n'
    lines = content.removesuffix("\n")
    if format in ("md", "html"):
        return f"{lines}\n\n<!-- {stamp} -->\n"
    if format == "folded":
        # A stack of no weight. speedscope refuses a file with any other kind of line.
        return f"{content}{stamp} 0\n"
    return f"{lines}\n\n{stamp}\n"
