"""Gets at a recording or a JSON report however it was kept: piped, gzipped again or gunzipped."""

import codecs
import re
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain

from trainmon.errors import reason_of
from trainmon.recording import members
from trainmon.recording.format import FIRST_SEGMENT_WITHIN, MOST_RECORD_BYTES, Refused
from trainmon.recording.stores import BLOCK, FileBytes, is_zeros

_MOST_LAYERS = 4
_MOST_INFLATED, _MOST_COPIED = 1 << 30, 8 << 30
_MOST_JSON = 4 * MOST_RECORD_BYTES
_PEEK = 4096
_HEADER_LINE = b'{"trainmon":'
_RECORD_LINE = re.compile(rb'\{"(trainmon|at|n)":')
_JSON = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\0{0,2}\xfe\xff)?(?:\0{0,3}\s)*\0{0,3}\{")
_ARCHIVES = {b"PK\3\4": "zip", b"\xfd7zXZ": "xz", b"BZh": "bzip2", b"\x28\xb5\x2f\xfd": "zstd"}


def unwrapped(file: FileBytes) -> FileBytes | bytes:
    """A recording as it was written, which may be a temporary copy, or the bytes of some JSON."""
    blocks, in_place = file.blocks(), file.is_regular
    for _ in range(_MOST_LAYERS):
        head = _taken(blocks, FIRST_SEGMENT_WITHIN)
        blocks = chain([head], blocks)
        if _is_wrapped(head):
            blocks, in_place = _limited(_inflated(blocks), _MOST_INFLATED, "unpack it"), False
        elif head.removeprefix(codecs.BOM_UTF8).startswith(_HEADER_LINE):
            return _copy(_packed(_lines(blocks)), file)
        elif members.SEGMENT.search(head):
            return file if in_place else _copy(blocks, file)
        elif _JSON.match(head[:_PEEK]):
            if len(text := _taken(blocks, _MOST_JSON + 1)) > _MOST_JSON:
                raise Refused(f"holds a record of more than {MOST_RECORD_BYTES >> 20} MiB")
            return text
        elif kind := next((k for mark, k in _ARCHIVES.items() if head.startswith(mark)), None):
            raise Refused(f"is not a trainmon recording, but a {kind} file: unpack it")
        elif b'"schema":' in head[:_PEEK]:
            raise Refused("has other text before its JSON: remove that")
        else:  # The reader says what is wrong with it.
            return file if in_place else _copy([head], file)
    raise Refused(f"is gzipped {_MOST_LAYERS} times or more: unpack it")


def _taken(blocks: Iterator[bytes], enough: int) -> bytes:
    taken = bytearray()
    while len(taken) < enough and (block := next(blocks, None)) is not None:
        taken += block
    return bytes(taken)


def _is_wrapped(head: bytes) -> bool:
    """In a gzip layer that trainmon did not write."""
    if members.SEGMENT.match(head):
        return False
    try:
        inside = zlib.decompressobj(members.GZIP).decompress(head, _PEEK)
    except zlib.error:
        return False
    if _RECORD_LINE.match(inside):  # It may also be a recording that has lost its beginning.
        return not members.ANY.search(head, 1)
    return inside.startswith(members.GZIP_MARK) or bool(_JSON.match(inside))


def _inflated(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Unlike the gzip module, it gives all of a file that is cut off, and is quick on padding."""
    inflater = zlib.decompressobj(members.GZIP)
    for block in blocks:
        while block:
            if inflater.eof:
                if is_zeros(block) or not (block := block.lstrip(b"\0")):
                    break
                inflater = zlib.decompressobj(members.GZIP)
            try:
                yield inflater.decompress(block, BLOCK)
            except zlib.error as error:
                raise Refused("was gzipped again, and that layer is damaged") from error
            block = inflater.unused_data if inflater.eof else inflater.unconsumed_tail


def _limited(blocks: Iterable[bytes], most: int, advice: str) -> Iterator[bytes]:
    total = 0
    for block in blocks:
        if (total := total + len(block)) > most:
            raise Refused(f"comes to more than {most >> 30} GiB: {advice} first")
        yield block


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        if not is_zeros(block):
            *lines, rest = (rest + block.replace(b"\0", b"")).split(b"\n")
            yield from lines
            if len(rest) > MOST_RECORD_BYTES:
                raise Refused(f"holds a record of more than {MOST_RECORD_BYTES >> 20} MiB")
    yield rest


def _packed(lines: Iterable[bytes]) -> Iterator[bytes]:
    waiting: list[bytes] = []
    size = 0
    for line in filter(None, (each.removeprefix(codecs.BOM_UTF8).strip() for each in lines)):
        if waiting and (size > BLOCK or line.startswith(_HEADER_LINE)):
            yield members.packed(waiting, waiting[0].startswith(_HEADER_LINE), level=1)
            waiting, size = [], 0
        waiting.append(line)
        size += len(line)
    yield members.packed(waiting, waiting[0].startswith(_HEADER_LINE), level=1)


def _copy(blocks: Iterable[bytes], original: FileBytes) -> FileBytes:
    """Private and without a name, so that nothing is left behind. Zeros take no room in it."""
    try:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        for block in _limited(blocks, _MOST_COPIED, "save it as a recording's file"):
            if is_zeros(block):
                copy.seek(len(block), 1)
            else:
                copy.write(block)
        copy.truncate()
        copy.flush()
    except OSError as error:
        raise Refused(f"needs a copy in the temporary folder: {reason_of(error)}") from error
    return FileBytes(copy, original.name, is_copy=True)
