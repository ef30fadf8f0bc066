"""Rewrites the text in ticks and reports, and takes their source out for --no-source."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from trainmon.schema.detail import Excerpt, Stacks
from trainmon.schema.report import Location, Point, Report
from trainmon.schema.round import TickOrRound
from trainmon.schema.samples import Frame, GilProfile, Track
from trainmon.schema.tick import SourceLine

R = TypeVar("R", bound=TickOrRound | Report)


def without_source(record: R) -> R:
    return rewritten(record, _without_text)


def rewritten(record: R, rewrite: Callable[[Any], Any]) -> R:
    """Passes each value through `rewrite`, innermost first.

    It searches every field, so that one added later cannot leak.
    """

    def visit(value: Any) -> Any:
        match value:
            # Samples and charts are most of a record, and hold no source or arguments.
            case Track() | GilProfile() | Frame() | Point():
                return value
            case Stacks():
                return replace(value, lines=visit(value.lines))
            case SourceLine():
                return rewrite(value)
            case Struct():
                fields = {name: visit(each) for name, each in asdict(value).items()}
                return rewrite(replace(value, **fields))
            case list() | tuple():
                return type(value)(map(visit, value))
        return rewrite(value)

    result: R = visit(record)
    return result


def _without_text(value: Any) -> Any:
    match value:
        case SourceLine():
            return replace(value, text="", around=())
        case Location():
            return replace(value, text=None)
        case Excerpt():
            return None
    return value
