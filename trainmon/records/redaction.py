"""Takes source text out of ticks and reports, for --no-source."""

from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from trainmon.records.detail import Excerpt
from trainmon.records.report import Location, Report
from trainmon.records.round import Beat
from trainmon.records.tick import Chunk, Frame, SourceLine

R = TypeVar("R", bound=Beat | Report)


def without_source(record: R) -> R:
    """It searches every field, so that one added later cannot leak."""
    cleaned: R = _cleaned(record)
    return cleaned


def _cleaned(value: Any) -> Any:
    match value:
        case SourceLine():
            return replace(value, text="", around=())
        case Location():
            return replace(value, text=None)
        case Excerpt():
            return None
        case Chunk() | Frame():
            return value
        case Struct():
            return replace(value, **{name: _cleaned(each) for name, each in asdict(value).items()})
        case list() | tuple():
            return type(value)(map(_cleaned, value))
    return value
