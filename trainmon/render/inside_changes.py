"""The rows of a comparison for stages, modules and settings."""

from collections.abc import Iterator

from trainmon.schema.comparison import Comparison
from trainmon.units import number

_NOT_SEEN = "not seen"


def inside_rows(result: Comparison) -> Iterator[tuple[str, str, str, str]]:
    groups = ("Stage {}, ms a sample", result.stages), ("Module {}, ms a step", result.modules)
    for title, parts in groups:
        for part in parts:
            old, new = (
                _NOT_SEEN if e is None else number(e) for e in (part.before_ms, part.after_ms)
            )
            gained = (part.after_ms or 0.0) - (part.before_ms or 0.0)
            yield title.format(part.name), old, new, "-+"[gained >= 0] + number(abs(gained))
    for each in result.settings:
        yield f"Setting {each.name}", str(each.before), str(each.after), ""
