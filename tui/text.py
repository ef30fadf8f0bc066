"""Styles, and ways to lay text out. Text from the job goes in as Content, never as markup."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from textual.content import Content

LABEL, FIGURE, CODE = "$label", "bold $figure", "$code"
ADVICE, WARNING = "$advice", "$caution"
BLANK = Content()
SHORTEST_PLACE = 14  # The start of a file's name, and a line of four digits.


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


def short_place(place: str, width: int) -> str:
    """Cuts the file's name in "train.py:88", and never the line."""
    width = max(width, SHORTEST_PLACE)
    name, colon, line = place.rpartition(":")
    if cell_len(place) <= width or not colon:
        return place
    return f"{set_cell_size(name, width - len(line) - 2)}…:{line}"


def ends(left: Content, right: Content, width: int) -> Content:
    return fitted(left, width - right.cell_length) + right


def beside(left: Iterable[Content], width: int, right: Iterable[Content]) -> list[Content]:
    return [fitted(a, width) + "   " + b for a, b in zip_longest(left, right, fillvalue=BLANK)]
