"""The records that a recording is made of, and the limits that a reader holds them to."""

import contextlib
import re
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Struct

from trainmon.schema.digest import Digest
from trainmon.schema.tick import Job, SourceLine
from trainmon.units import local_time, timestamp

VERSION = 3
MOST_MEMBER_BYTES = 8 << 20
MOST_RECORD_BYTES = 2 << 20
"""Also of a tick, once its patch is applied."""
MOST_NESTING = 32
MOST_SEGMENT_BYTES = 32 << 20
"""What a segment's ticks and stacks may come to when expanded."""
MOST_HELD_BYTES = 128 << 20
FIRST_SEGMENT_WITHIN = 4 << 20

_ABSENT = msgspec.Raw()
_NO_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_DEPTH = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}
_CONTROL = re.compile(rb"(\\\\)|\\(?:u00[0189][0-9a-fA-F]|u007[fF]|[btnfr])|\x7f|\xc2[\x80-\x9f]")


class Refused(Exception):
    """The data is intact but breaks a limit. The text completes "FILE ..."."""


class Damaged(Exception):
    pass


class Header(Struct, frozen=True):
    job: Job
    began: float
    """The time of the recording's first tick."""
    wall_offset: float
    """Added to a time in this segment, it gives Unix time."""
    writer: str
    code_root: str | None = None


class Record(Struct, omit_defaults=True):
    """One line: a header, a tick, a round, a digest or the end."""

    trainmon: int | None = None
    at: float = 0.0
    header: Header | None = None
    digest: Digest | None = None
    end: bool = False
    n: int | None = None
    """A tick's or a round's number within its segment."""
    part: tuple[int, int] | None = None
    """For a tick of the coming round: the index of its node, and its trainer's PID."""
    round: bool = False
    nodes: list[tuple[int, str, int, str]] = msgspec.field(default_factory=list)
    texts: list[SourceLine] = msgspec.field(default_factory=list)
    tracks: msgspec.Raw = _ABSENT
    gil: msgspec.Raw = _ABSENT
    chunks: msgspec.Raw = _ABSENT
    """The samples of formats 1 and 2."""
    patch: msgspec.Raw = _ABSENT


def check_same_recording(before: Record, record: Record, where: str = "") -> None:
    """Of two headers. The job may change within a recording, but not when that began."""
    assert before.header
    assert record.header
    goes_on = record.at >= before.at and record.at != record.header.began
    if record.header.began != before.header.began or not goes_on:
        one, other = (
            f"PID {each.job.pid} on {each.job.host} from "
            + local_time(timestamp(each.began + each.wall_offset))
            for each in (before.header, record.header)
        )
        raise Refused(
            f"holds several recordings joined together: {one}, then {other}{where}. "
            "Open each on its own"
        )


class _Versioned(Struct):
    trainmon: Any = None


class _Numbered(Struct):
    at: float
    n: int
    part: tuple[int, int] | None = None


_records, _numbers = msgspec.json.Decoder(Record), msgspec.json.Decoder(_Numbered)


def parse(line: bytes) -> Record:
    line = checked(line)
    try:
        version = msgspec.json.decode(line, type=_Versioned).trainmon
        if isinstance(version, int) and version > VERSION:
            raise Refused(
                f"has format {version}, and this trainmon reads up to {VERSION}: upgrade it"
            )
        return _records.decode(line)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged from error


def skim(line: bytes) -> Record:
    """As `parse`, but of a tick only its time and number."""
    with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        if len(line) <= MOST_RECORD_BYTES:
            tick = _numbers.decode(line)
            return Record(at=tick.at, n=tick.n, part=tick.part)
    return parse(line)


def checked(text: bytes) -> bytes:
    """JSON within the limits, and without control characters, which a terminal would obey."""
    if len(text) > MOST_RECORD_BYTES:
        raise Refused(f"holds a record of more than {MOST_RECORD_BYTES >> 20} MiB")
    # With escapes gone, every second piece between quotes is a string.
    bare = text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2]
    brackets = b"".join(bare).translate(None, _NO_BRACKETS)
    if max(accumulate(map(_DEPTH.__getitem__, brackets)), default=0) > MOST_NESTING:
        raise Refused(f"holds a record nested more than {MOST_NESTING} deep")
    return _CONTROL.sub(lambda found: found[1] or b" ", text)
