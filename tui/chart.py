"""Area charts on a fixed scale. Textual's Sparkline scales to its data instead."""

from collections.abc import Sequence

_BLOCKS = " ▁▂▃▄▅▆▇█"
_BLANK = 0x2800
# The dots of a cell's left and right column, from the bottom up.
_DOTS = ((0x40, 0x04, 0x02, 0x01), (0x80, 0x20, 0x10, 0x08))


def braille_rows(values: Sequence[float | None], top: float, width: int, height: int) -> list[str]:
    """The newest value is at the right. Zero shows as a floor, and unknown as nothing."""
    if width < 1 or height < 1:
        return []
    shown = [None] * (2 * width) + list(values)
    levels = [
        0 if value is None else max(1, min(4 * height, round(4 * height * value / top)))
        for value in shown[-2 * width :]
    ]
    return [
        "".join(_cell(levels[2 * x] - 4 * row, levels[2 * x + 1] - 4 * row) for x in range(width))
        for row in reversed(range(height))
    ]


def _cell(left: int, right: int) -> str:
    dots = sum(_DOTS[0][: max(0, left)]) + sum(_DOTS[1][: max(0, right)])
    return chr(_BLANK + dots) if dots else " "


def block_rows(values: Sequence[float | None], top: float, height: int) -> list[str]:
    """One value a column. Next to nothing shows as a line, and unknown as nothing."""
    levels = [None if v is None else min(8 * height, round(8 * height * v / top)) for v in values]
    return [
        "".join(
            " "
            if level is None
            else "_"
            if level == row == 0
            else _BLOCKS[min(8, max(0, level - 8 * row))]
            for level in levels
        )
        for row in reversed(range(height))
    ]
