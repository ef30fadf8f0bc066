"""The ledger of a run of any length, from the rows of its windows."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from trainmon.assembly.breakdown import key_of, tabled
from trainmon.schema.report import Kind, Row

_MOST_ROWS = 400  # Kept apart. A long run passes through more lines, but none of them matters.


class RowLog:
    def __init__(self) -> None:
        self._rows: dict[object, Row] = {}
        """Each with its seconds in place of its share."""

    def add(self, rows: Iterable[Row], seconds: float) -> None:
        for row in rows:
            if key_of(row) not in self._rows and len(self._rows) >= _MOST_ROWS:
                row = replace(row, location=None, kind=None, period_seconds=None)
            before = self._rows.get(key_of(row), replace(row, share=0.0))
            self._rows[key_of(row)] = replace(
                row,
                share=before.share + row.share * seconds,
                period_seconds=row.period_seconds or before.period_seconds,
                kind=row.kind or before.kind,
            )

    def table(self, rate: float | None, findings: Collection[Kind]) -> list[Row] | None:
        rows = (
            replace(r, kind=r.kind if r.kind in findings else None) for r in self._rows.values()
        )
        return tabled(rows, rate)
