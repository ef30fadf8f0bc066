"""The table of a comparison that has the breakdown's rows."""

from trainmon.render.breakdown import NOT_SAMPLED, OTHER_LINES
from trainmon.render.inside_changes import times_of
from trainmon.schema.comparison import Comparison, RowChange
from trainmon.units import UNKNOWN

ROW_HEADER = ("ms a step", "Line", "Before", "After", "Change", "Source")
_WORTH_A_ROW = 0.005  # Of the longer step, as in a report.
_LONGEST_SOURCE = 60  # Enough to know the line by.


def changed_rows(result: Comparison) -> list[tuple[str, ...]]:
    changes = result.breakdown or []
    step = max(sum(c.before_ms or 0.0 for c in changes), sum(c.after_ms or 0.0 for c in changes))
    with_lines = {each.phase for each in changes if each.before_location or each.after_location}
    return [
        (
            each.phase or NOT_SAMPLED,
            _line(each) or (OTHER_LINES if each.phase in with_lines else UNKNOWN),
            *times_of(each.before_ms, each.after_ms),
            _source(each),
        )
        for each in changes
        if max(each.before_ms or 0.0, each.after_ms or 0.0) >= _WORTH_A_ROW * step
    ]


def _line(change: RowChange) -> str:
    places = [str(each) for each in (change.before_location, change.after_location) if each]
    return ", now ".join(dict.fromkeys(places))


def _source(change: RowChange) -> str:
    location = change.after_location or change.before_location
    if location is None:
        return ""
    text = location.text or f"in {location.function}"
    return text if len(text) <= _LONGEST_SOURCE else f"{text[: _LONGEST_SOURCE - 1]}…"
