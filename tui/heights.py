"""How the overview's lines are shared out among its bands of panels."""

from typing import Literal, get_args

Band = Literal["top", "outlook", "breakdown", "gauges", "extras", "tables"]
_SMALLEST_TABLE = 5  # With its border: a header and two rows.
_LEAST: dict[Band, int] = {
    "gauges": 5,  # A figure and a chart of two lines. With less, the outlook has the figures.
    "extras": 6,  # A flame graph with fewer lines shows only the launcher's frames.
}


def heights(
    room: int,
    top: int,
    outlook: int,
    breakdown: int,
    tables: int,
    tables_matter: bool,
    has_extras: bool,
) -> dict[Band, int]:
    """From the most that each band could fill. A band of height 0 is left out."""
    most: dict[Band, int] = {"top": top, "breakdown": breakdown, "tables": tables}
    # Each turn lets a band grow to a height. The first are what 80x24 has room for.
    turns: list[tuple[Band, int]] = [
        ("top", 7),  # The sentence, its line and the first advice.
        ("breakdown", _SMALLEST_TABLE),
        ("tables", _SMALLEST_TABLE * tables_matter),
        ("outlook", outlook),
        ("gauges", _LEAST["gauges"]),
        ("top", 8),
        ("breakdown", 6),
        ("gauges", 6),
        ("breakdown", 8),
        ("top", 10),
        ("gauges", 8),  # With a line of facts, and a chart that shows a trend.
        ("breakdown", 15),  # A dozen rows. The rest are a few percent each.
        ("tables", 7),
        ("top", top),
        ("tables", 9),
        ("gauges", 10),
        ("tables", tables),
        ("extras", room * has_extras),
        ("gauges", room),
    ]
    least: dict[Band, int] = {**_LEAST, "tables": min(tables, _SMALLEST_TABLE)}
    given: dict[Band, int] = dict.fromkeys(get_args(Band), 0)
    for band, height in turns:
        free = room - sum(given.values())
        height = min(height, most.get(band, room), given[band] + free)
        if height >= max(given[band], least.get(band, 0)):
            given[band] = height
    given["top"] += room - sum(given.values())
    return given
