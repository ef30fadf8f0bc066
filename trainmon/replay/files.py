"""Opens what the user names: a recording, or a JSON report."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from trainmon.errors import UserError
from trainmon.recording.format import MOST_NESTING, Refused, checked
from trainmon.recording.reader import Recording
from trainmon.recording.stores import FileBytes, name_of
from trainmon.recording.unwrap import unwrapped
from trainmon.replay.moments import Moment, part_of
from trainmon.replay.whole import report_of
from trainmon.schema.report import SCHEMA, Report
from trainmon.sources.earlier import Masking, filtered_report, masking_of

_DAMAGE_IN_SCHEMA_1 = "The recording"
"""That schema has no field for it, so a saved report tells it only by how a note begins."""


class _Versioned(msgspec.Struct):
    schema: int
    opportunities: object = None

    @property
    def masking(self) -> Masking:
        """A report does not name its writer, but this field came with 0.3.0."""
        return "0.2" if self.opportunities is None else "0.3"


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """A file can break a limit, or contradict itself, at any point of its reading."""
    try:
        yield
    except Refused as refusal:
        raise UserError(f"{name_of(path)} {refusal}.") from refusal
    except (ArithmeticError, LookupError, ValueError) as error:
        raise UserError(
            f"{name_of(path)} holds no readings that trainmon can make sense of."
        ) from error


def load_report(
    path: Path, start: Moment | None = None, end: Moment | None = None, code_root: str | None = None
) -> Report:
    in_part = (start, end) != (None, None)
    with reading(path):
        if isinstance(source := unwrapped(FileBytes.open(path)), bytes):
            if in_part:
                raise Refused("is a JSON report, and only a recording has parts")
            return _saved_report(source)
        recording = Recording.of_file(source)
        since, until = recording.bounds()
        if in_part:
            since, until = part_of(recording.header, since, until, start, end)
        report = report_of(recording, since, until, code_root)
        return filtered_report(report, masking_of(recording.header.writer))


def _saved_report(data: bytes) -> Report:
    try:
        text = checked(msgspec.json.encode(json.loads(data)))
        version = msgspec.json.decode(text, type=_Versioned)
        if (schema := version.schema) > SCHEMA:
            raise Refused(
                f"has schema {schema}, and this trainmon reads up to {SCHEMA}: upgrade it"
            )
        report = filtered_report(msgspec.json.decode(text, type=Report), version.masking)
        damage = [note for note in report.notes if note.startswith(_DAMAGE_IN_SCHEMA_1)]
        return replace(report, stacks=msgspec.UNSET, damage=damage or msgspec.UNSET)
    except RecursionError as error:
        raise Refused(f"holds a record nested more than {MOST_NESTING} deep") from error
    except UnicodeError as error:
        raise Refused("is not valid UTF-8, UTF-16 or UTF-32: save it as UTF-8") from error
    except json.JSONDecodeError as error:
        raise Refused(f"is not one whole JSON document ({error})") from error
    except msgspec.DecodeError as error:
        raise Refused(
            f"is neither a trainmon recording nor one of its JSON reports ({error})"
        ) from error
