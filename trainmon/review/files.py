"""Opens what the user names: a recording, or a JSON report."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trainmon.errors import UserError
from trainmon.recording.format import MOST_RECORD_BYTES, Refused, checked
from trainmon.recording.reader import Recording
from trainmon.recording.stores import FileBytes
from trainmon.records.report import SCHEMA, Report
from trainmon.review.moments import Moment, time_of
from trainmon.review.whole import report_of
from trainmon.units import offset


class _Versioned(msgspec.Struct):
    schema: int


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """A file can break a limit, or contradict itself, at any point of its reading."""
    try:
        yield
    except Refused as refusal:
        raise UserError(f"{path} {refusal}.") from refusal
    except (ArithmeticError, LookupError, ValueError) as error:
        raise UserError(f"{path} holds no readings that trainmon can make sense of.") from error


def load_report(
    path: Path, start: Moment | None = None, end: Moment | None = None, code_root: str | None = None
) -> Report:
    source, in_part = FileBytes(path), (start, end) != (None, None)
    with reading(path):
        if source.read(0, 64).lstrip().startswith(b"{"):
            if in_part:
                raise UserError(f"{path} is a JSON report, and only a recording has parts.")
            return _saved_report(source.read(0, MOST_RECORD_BYTES + 1))
        recording = Recording(source)
        first, last = recording.bounds()
        since = max(first, time_of(start, recording.header, last)) if start is not None else first
        until = min(last, time_of(end, recording.header, last)) if end is not None else last
        if in_part and until - since < 1:
            length = offset(last - recording.header.began)
            raise UserError(f"{path} runs from 0s to {length}, and has nothing in that part.")
        return report_of(recording, since, until, code_root)


def _saved_report(text: bytes) -> Report:
    text = checked(text)
    try:
        if (schema := msgspec.json.decode(text, type=_Versioned).schema) > SCHEMA:
            raise Refused(
                f"has schema {schema}, and this trainmon reads up to {SCHEMA}: upgrade it"
            )
        return replace(msgspec.json.decode(text, type=Report), stacks=msgspec.UNSET)
    except msgspec.DecodeError as error:
        raise Refused("is neither a trainmon recording nor one of its JSON reports") from error
