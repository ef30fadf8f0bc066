"""Turns an instruction's offset into its line. CPython has had three formats for this."""

import struct
from collections.abc import Iterator

from trainmon.probes.cpython.layouts import LineFormat

_NO_LINE = 15


def line_of(form: LineFormat, table: bytes, first_line: int, offset: int) -> int:
    line, end = first_line, 0
    if form == "locations":
        runs = _location_runs(table)
    else:
        runs = struct.iter_unpack("Bb", table[: len(table) & ~1])
    for length, change in runs:
        end += length
        if form == "lnotab" and end > offset:  # Here a run's change applies after it.
            break
        line += 0 if form == "linetable" and change == -128 else change
        if end > offset:
            break
    return line


def _location_runs(table: bytes) -> Iterator[tuple[int, ...]]:
    """The length and the change of line of each entry. Only its first byte has the top bit."""
    for at, byte in enumerate(table):
        if byte & 0x80:
            form = byte >> 3 & 15
            if form in (13, 14):
                change = _signed_varint(table[at + 1 : at + 6])
            else:
                change = form - 10 if 10 <= form < _NO_LINE else 0
            yield 2 * ((byte & 7) + 1), change


def _signed_varint(data: bytes) -> int:
    value = 0
    for index, byte in enumerate(data):
        value |= (byte & 63) << 6 * index
        if not byte & 64:
            break
    return -(value >> 1) if value & 1 else value >> 1
