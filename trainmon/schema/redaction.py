"""Takes source text out of ticks and reports, for --no-source."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from trainmon.schema.detail import Excerpt
from trainmon.schema.report import Location, Report
from trainmon.schema.round import TickOrRound
from trainmon.schema.samples import Frame, GilProfile, Track
from trainmon.schema.tick import Job, SourceLine

R = TypeVar("R", bound=TickOrRound | Report)


def without_source(record: R, command: Callable[[str], str] = str) -> R:
    """It searches every field, so that one added later cannot leak.

    `command` rewrites the job's command line.
    """
    cleaned: R = _cleaned(record, command)
    return cleaned


def _cleaned(value: Any, command: Callable[[str], str]) -> Any:
    match value:
        case SourceLine():
            return replace(value, text="", around=())
        case Location():
            return replace(value, text=None)
        case Excerpt():
            return None
        case Job():
            return replace(value, command=command(value.command))
        case Track() | GilProfile() | Frame():
            return value
        case Struct():
            fields = asdict(value).items()
            return replace(value, **{name: _cleaned(each, command) for name, each in fields})
        case list() | tuple():
            return type(value)(_cleaned(each, command) for each in value)
    return value
