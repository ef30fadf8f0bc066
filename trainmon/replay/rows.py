"""Pairs the rows of two breakdowns, although an edit may have moved or changed their lines."""

from collections.abc import Callable
from difflib import SequenceMatcher
from posixpath import basename

from msgspec.structs import replace

from trainmon.origin import cell_number
from trainmon.schema.comparison import RowChange
from trainmon.schema.report import Location, Phase, Report, Row

_EDITED = 0.6  # Of the characters. From there on, difflib calls two texts a close match.
_SLIGHT = 0.05  # Of a step. By chance, such a line has a row in one run and none in the next.


def row_changes(before: Report, after: Report) -> list[RowChange] | None:
    if not (before.breakdown and after.breakdown):
        return None
    if any(row.ms_per_step is None for row in (*before.breakdown, *after.breakdown)):
        return None
    old, new = (sorted(rows, key=_line_number) for rows in (before.breakdown, after.breakdown))
    changes = []
    for is_alike in (_is_unmoved, _has_the_same_text, _is_edited):
        for row in list(old):
            if match := next((each for each in new if _matches(row, each, is_alike)), None):
                old.remove(row)
                new.remove(match)
                changes.append(_change(row, match))
    changes += (_change(row, None) for row in old if not _is_slight(row))
    changes += (_change(None, row) for row in new if not _is_slight(row))
    old_rests, new_rests = _rests(old), _rests(new)
    changes += (_change(old_rests.get(p), new_rests.get(p)) for p in old_rests | new_rests)
    return sorted(changes, key=lambda each: -abs((each.after_ms or 0.0) - (each.before_ms or 0.0)))


def _is_slight(row: Row) -> bool:
    return row.location is None or row.share < _SLIGHT


def _rests(unpaired: list[Row]) -> dict[Phase | None, Row]:
    """Each phase's slight rows as one."""
    rests: dict[Phase | None, Row] = {}
    for row in filter(_is_slight, unpaired):
        ms = sum(each.ms_per_step or 0.0 for each in (row, rests.get(row.phase)) if each)
        rests[row.phase] = replace(row, location=None, ms_per_step=round(ms, 3))
    return rests


def _matches(old: Row, new: Row, is_alike: Callable[[Location, Location], bool]) -> bool:
    if old.phase != new.phase or old.location is None or new.location is None:
        return False
    return old.location.function == new.location.function and is_alike(old.location, new.location)


def _is_unmoved(old: Location, new: Location) -> bool:
    return _in_one_file(old, new) and (old.line, old.text) == (new.line, new.text)


def _has_the_same_text(old: Location, new: Location) -> bool:
    """In any file, since a fix is often made in a copy."""
    return bool(old.text) and old.text == new.text


def _is_edited(old: Location, new: Location) -> bool:
    """Without their source, the lines of one function can be paired only by their order."""
    if not (old.text and new.text):
        return _in_one_file(old, new)
    return SequenceMatcher(None, old.text, new.text).ratio() >= _EDITED


def _in_one_file(old: Location, new: Location) -> bool:
    """A notebook counts as one, since a cell gets a new number each time that it is run."""
    are_cells = cell_number(old.file) is not None and cell_number(new.file) is not None
    return are_cells or basename(old.file) == basename(new.file)


def _line_number(row: Row) -> int:
    return row.location.line if row.location else 0


def _change(old: Row | None, new: Row | None) -> RowChange:
    return RowChange(
        phase=next(row.phase for row in (old, new) if row),
        before_location=old.location if old else None,
        after_location=new.location if new else None,
        before_ms=old.ms_per_step if old else None,
        after_ms=new.ms_per_step if new else None,
    )
