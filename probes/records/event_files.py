"""Reads the scalars of a TensorBoard event file, within bounds however large it is.

A record is its length (8 bytes), a checksum (4), an `Event` in protobuf, and another checksum (4).
"""

import os
import re
import struct
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

from trainmon.probes.records.log import Log, Logged, role_of

_HEADER, _FOOTER = 12, 4
_LONGEST_SCALAR = 512  # Bytes. Longer records are images and histograms, which are passed over.
_MOST_RECORDS = 60_000  # About half a second of CPU, once.
_MOST_BYTES = 1 << 28  # Of a file of large records, each of which may cost a seek.
_FOR_THE_MEAN = 2000  # Records, whose mean length says how far back the most records reach.
_SAMPLES, _RECORDS_A_SAMPLE = 60, 100  # Of the part before that, for the charts.
_SEARCHED = 1 << 16  # Bytes at a time, for the start of a record.
_LONGEST_SEARCH = 1 << 22  # Bytes, which is more than most images take.
_LATEST = 1 << 14  # Bytes. They hold some 300 scalars.

_VARINT = rb"[\x80-\xff]{0,9}[\x00-\x7f]"
_WALL_TIME = rb"\x09(.{6}[\xd0-\xef]\x41)"  # An event's first field, between 2004 and 2106.
# A short length and a checksum come before it.
_RECORD = re.compile(rb"..\0{6}.{4}" + _WALL_TIME, re.DOTALL)
# The wall time, the step unless it is 0, and the length of the first value's tag.
_SUMMARY = re.compile(
    _WALL_TIME + rb"(?:\x10(%b))?\x2a%b\x0a%b\x0a([\x01-\x7f])" % (_VARINT, _VARINT, _VARINT),
    re.DOTALL,
)
# `simple_value`, or a tensor of one float32.
_FLOAT = re.compile(rb"(?:\x15|\x42.\x08\x01(?:\x12\0)?[\x22\x2a]\x04)(.{4})", re.DOTALL)


def read_events(file: BinaryIO, part: float, held_out: bool) -> Log:
    """It may use this `part` of the bounds. All that a `held_out` file holds is validation."""
    log, size, most = Log(), os.fstat(file.fileno()).st_size, round(part * _MOST_RECORDS)
    count = sum(1 for _ in islice(_records(file, 0), _FOR_THE_MEAN))
    reach = min(most * file.tell() // max(1, count), round(part * _MOST_BYTES))
    start = max(0, size - reach) if count == _FOR_THE_MEAN or size > _MOST_BYTES else 0
    if start:
        for offset in range(0, start, max(_SEARCHED, start // _SAMPLES)):
            records = _records(file, _record_after(file, offset, _SEARCHED))
            _add(log, islice(records, _RECORDS_A_SAMPLE), held_out)
        log.whole_since = max((each[-1].time for each in log.losses.values()), default=0.0)
        start = max(start, file.tell())
    # Its records may be shorter than those at the start.
    records = _records(file, _record_after(file, start, _LONGEST_SEARCH))
    _add(log, islice(records, 2 * most), held_out)
    return log


def read_latest_events(file: BinaryIO, held_out: bool) -> Log:
    log, start = Log(), max(0, os.fstat(file.fileno()).st_size - _LATEST)
    records = _records(file, _record_after(file, start, _LATEST))
    _add(log, islice(records, _LATEST // _HEADER), held_out)
    return log


def _record_after(file: BinaryIO, offset: int, within: int) -> int | None:
    for start in range(offset, offset + within, _SEARCHED):
        file.seek(start)
        if found := _RECORD.search(file.read(min(within, _SEARCHED))):
            return start + found.start()
    return None


def _records(file: BinaryIO, offset: int | None) -> Iterator[bytes]:
    """Empty for a long one. It ends at one that is damaged, or not yet written whole."""
    if offset is None:
        return
    file.seek(offset)
    while len(header := file.read(_HEADER)) == _HEADER:
        length = int.from_bytes(header[:8], "little")
        if not 0 < length < _MOST_BYTES:
            return
        if length > _LONGEST_SCALAR:
            file.seek(length + _FOOTER, os.SEEK_CUR)
            yield b""
        elif len(event := file.read(length + _FOOTER)) == length + _FOOTER:
            yield event
        else:
            return


def _add(log: Log, events: Iterator[bytes], held_out: bool) -> None:
    for event in events:
        if not (summary := _SUMMARY.match(event)):
            continue
        end = summary.end() + summary[3][0]
        tag = event[summary.end() : end].decode(errors="replace")
        role = "validation" if held_out else role_of(tag)
        if role and (value := _FLOAT.match(event, end)):
            time, number = struct.unpack("<df", summary[1] + value[1])
            log.add(tag, role, Logged(time, _number(summary[2] or b""), number))


def _number(varint: bytes) -> int:
    number = 0
    for byte in reversed(varint):
        number = number << 7 | byte & 0x7F
    return number
