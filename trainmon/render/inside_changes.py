"""The rows of a comparison for stages, modules and settings."""

from collections.abc import Iterator

from trainmon.schema.comparison import Comparison
from trainmon.units import number

_NOT_SEEN = "not seen"


def inside_rows(result: Comparison) -> Iterator[tuple[str, str, str, str]]:
    groups = ("Stage {}, ms a sample", result.stages), ("Module {}, ms a step", result.modules)
    for title, parts in groups:
        for part in parts:
            yield title.format(part.name), *times_of(part.before_ms, part.after_ms)
    for each in result.settings:
        yield f"Setting {each.name}", str(each.before), str(each.after), ""


def times_of(before: float | None, after: float | None) -> tuple[str, str, str]:
    """Before, after and the change, of something that one run may lack."""
    old, new = (_NOT_SEEN if each is None else number(each) for each in (before, after))
    gained = (after or 0.0) - (before or 0.0)
    return old, new, "-+"[gained >= 0] + number(abs(gained))
