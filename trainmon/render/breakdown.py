"""Where a step's time goes, by line, as every format shows it."""

from collections.abc import Callable
from typing import NamedTuple

from trainmon.render.tables import Cell, Table, figure, table
from trainmon.schema.report import Report, Resource, Row
from trainmon.units import UNKNOWN, in_milliseconds, milliseconds, percent, timespan

NOT_SAMPLED, OTHER_LINES = "not sampled", "other lines"
_WORTH_A_ROW = 0.005  # Up to this, a share would read as 0%.
_RESOURCES: dict[Resource | None, str] = {
    "cpu": "CPU",
    "python": "Python",
    "gpu": "GPU",
    "workers": "workers",
    "storage": "storage",
    "ranks": "ranks",
    "waiting": "a wait",
    None: UNKNOWN,
}
_TRAINS = {True: "yes", False: "no", None: UNKNOWN}


class Breakdown(NamedTuple):
    rows: list[Row]
    table: Table
    """With one row for each of `rows`."""
    rest: str
    """What did not fit, in words, if anything."""


def rows_of(report: Report) -> list[Row]:
    """Costliest first. What an earlier release saved has a row for each phase."""
    rows = report.breakdown or _of_phases(report)
    return [row for row in rows if row.share > _WORTH_A_ROW]


def breakdown(report: Report, most: int | None = None) -> Breakdown:
    """Of more than `most` rows, the first finding's largest is kept however small it is."""
    everything = rows_of(report)
    blamed = next((row for row in everything if row.kind == report.verdict), None)
    kept = sorted(everything, key=lambda row: row is not blamed)[:most]
    rows = [row for row in everything if row in kept]
    left = [row.share for row in everything if row not in kept]
    rest = f"{len(left)} more: {percent(sum(left))}" if left else ""
    return Breakdown(rows, table(_title(report), rows, _columns(report)), rest)


def bar(share: float, width: int, mark: str) -> str:
    return (mark * round(width * share) or ".").ljust(width)


def with_bars(shown: Breakdown, width: int, mark: str) -> Table:
    """For formats that have only text: a column of bars after the shares."""
    share, *others = shown.table.header
    rows = [
        [first, Cell(bar(row.share, width, mark)), *cells]
        for row, (first, *cells) in zip(shown.rows, shown.table.rows, strict=True)
    ]
    return Table(shown.table.title, [share, "", *others], rows)


def _of_phases(report: Report) -> list[Row]:
    rate = report.steps.per_second if report.steps else None
    ranked = sorted((report.phases or {}).items(), key=lambda item: -item[1])
    return [
        Row(
            phase=phase,
            location=None,
            share=share,
            ms_per_step=1000 * share / rate if rate else None,
        )
        for phase, share in ranked
    ]


def _title(report: Report) -> str:
    times = [row.ms_per_step for row in report.breakdown or _of_phases(report)]
    whole = sum(filter(None, times))
    title = f"Where a step's {milliseconds(whole)} go" if whole else "Where the time goes"
    return title if report.rank is None else f"{title}, on rank {report.rank}"


def _columns(report: Report) -> dict[str, Callable[[Row], Cell]]:
    with_lines = {row.phase for row in report.breakdown or () if row.location}

    def line(row: Row) -> Cell:
        if row.location:
            return Cell(str(row.location))
        return Cell(OTHER_LINES if row.phase in with_lines else UNKNOWN)

    return {
        "Share": lambda row: figure(row.share, percent),
        "ms": lambda row: figure(row.ms_per_step, in_milliseconds),
        "Phase": lambda row: Cell(row.phase or NOT_SAMPLED),
        "Line": line,
        "Every": lambda row: Cell(timespan(row.period_seconds) if row.period_seconds else UNKNOWN),
        "On": lambda row: Cell(_RESOURCES[row.resource]),
        "Trains": lambda row: Cell(_TRAINS[row.trains]),
        "Finding": lambda row: Cell(row.kind or UNKNOWN),
        "Source": lambda row: Cell(_source(row)),
    }


def _source(row: Row) -> str:
    if row.location is None:
        return UNKNOWN
    return row.location.text or f"in {row.location.function}"
