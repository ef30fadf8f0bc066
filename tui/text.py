"""Styles, and ways to lay text out. Text from the job goes in as Content, never as markup."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from textual.content import Content

LABEL, FIGURE, CODE = "$label", "bold $figure", "$code"
ADVICE, WARNING = "$advice", "$caution"
BLANK = Content()


def wrapped(text: str, width: int, lead: str = "", style: str = "") -> list[Content]:
    room = max(1, width - len(lead))
    rows = [Content(text)] if len(text) <= room and text.isascii() else Content(text).wrap(room)
    leads = [lead, *[" " * len(lead)] * len(rows)]
    return [
        Content.styled(a + row.plain.rstrip(), style) for a, row in zip(leads, rows, strict=False)
    ]


def labelled(facts: Iterable[tuple[str, str]], width: int, room: int = 10) -> Iterator[Content]:
    for name, value in facts:
        for line in wrapped(value, width, name.ljust(room)):
            yield line.stylize(LABEL, 0, room)


def fitted(line: Content, width: int) -> Content:
    return line.truncate(width, ellipsis=True, pad=True) if width > 0 else BLANK


def ends(left: Content, right: Content, width: int) -> Content:
    return fitted(left, width - right.cell_length) + right


def beside(left: Iterable[Content], width: int, right: Iterable[Content]) -> list[Content]:
    return [fitted(a, width) + "   " + b for a, b in zip_longest(left, right, fillvalue=BLANK)]
