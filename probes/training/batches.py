"""Describes what a model is called with. Values are read only to count the padding among them."""

import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.patterns import HIDDEN, is_wordlike
from trainmon.probes.training.roots import CallStack, variables
from trainmon.probes.training.tensors import Tensor, Tensors
from trainmon.schema.model_reading import Padding, Tokens

Inputs = dict[str, Tensor]
_MOST_TENSORS, _DEEPEST = 12, 3
_SHORTEST_ROW = 8
_MASK = re.compile(r"(^|\.)attention_mask$|(?P<marks_padding>pad(ding)?_mask)$")
_NAMED_AS_TOKENS = re.compile(r"(input_ids|token_ids|tokens)$")
_STRAYS = 0.1
"""The pad value may also end a sentence."""
_FEWEST_LOOKS = 5


class Rows(NamedTuple):
    """A batch of sequences, at one look."""

    size: int
    width: int
    lengths: tuple[int, int] | None
    """Their sum and their greatest, where the values could be read."""
    source: Literal["mask", "pad value"]
    named_as_tokens: bool
    computed: bool = False


def tensors_in(objects: Objects, tensors: Tensors, values: dict[str, int]) -> Inputs:
    found: Inputs = {}
    for name, value in values.items():
        for path, address in _flattened(objects, tensors, name, value, _DEEPEST):
            if len(found) == _MOST_TENSORS:
                return found
            if tensor := tensors.read(address):
                found[path] = tensor
    return found


def _flattened(
    objects: Objects, tensors: Tensors, name: str, address: int, depth: int
) -> Iterator[tuple[str, int]]:
    bases = objects.kind(address).bases
    inner: dict[str, int] = {}
    if tensors.is_tensor(address):
        yield name, address
    elif "UserDict" in bases or "dict" in bases:
        table = address if "dict" in bases else objects.attribute(address, "data")
        inner = {
            f"{name}.{key_shown(key)}": value
            for key, value in objects.entries(table, {}, 4 * _MOST_TENSORS).items()
        }
    elif "tuple" in bases or "list" in bases:
        items = objects.items(address, _MOST_TENSORS)
        inner = {f"{name}[{index}]": value for index, value in enumerate(items)}
    for path, value in inner.items() if depth else ():
        yield from _flattened(objects, tensors, path.lstrip("."), value, depth - 1)


def key_shown(key: str) -> str:
    """A dict may be keyed by its samples."""
    return key if key.isidentifier() and is_wordlike(key) else HIDDEN


def rows_of(tensors: Tensors, inputs: Inputs) -> Rows | None:
    flat = {n: t for n, t in inputs.items() if len(t.shape) == 2 and t.shape[1] >= _SHORTEST_ROW}
    named = any(map(_NAMED_AS_TOKENS.search, flat))
    for name, mask in flat.items():
        fits = any(each is not mask and each.shape[:2] == mask.shape for each in inputs.values())
        if fits and (match := _MASK.search(name)):
            values, (count, width) = tensors.values(mask), mask.shape
            pad = 1 if match["marks_padding"] else 0
            lengths = values and _lengths(_split(values, width), pad)
            return Rows(count, width, lengths or None, "mask", named)
    # Labels are padded too, and a prompt is masked out of them, so only the first input counts.
    first = next((n for n in flat if _NAMED_AS_TOKENS.search(n)), next(iter(inputs), ""))
    if first not in flat or flat[first].dtype not in ("int64", "int32"):
        return None
    values, (count, width) = tensors.values(flat[first]), flat[first].shape
    return Rows(
        count, width, lengths_by_value(values, width) if values else None, "pad value", named
    )


def lengths_by_value(values: list[float], width: int) -> tuple[int, int]:
    """Padding is a value that fills one end of the rows, and is rare elsewhere."""
    rows = _split(values, width)
    ends = {value for at in (0, -1) for value, _ in Counter(r[at] for r in rows).most_common(2)}
    # A single mark at the start or the end of each row is no padding.
    runs = (pad for pad in ends if any([pad, pad] in (row[:2], row[-2:]) for row in rows))
    return min(filter(None, (_lengths(rows, pad) for pad in runs)), default=(len(values), width))


def _split(values: list[float], width: int) -> list[list[float]]:
    return [values[start : start + width] for start in range(0, len(values), width)]


def _lengths(rows: list[list[float]], pad: float) -> tuple[int, int] | None:
    width, counts = len(rows[0]), [row.count(pad) for row in rows]
    at_the_end = sum(row[width - n :].count(pad) for row, n in zip(rows, counts, strict=True))
    at_the_start = sum(row[:n].count(pad) for row, n in zip(rows, counts, strict=True))
    padded, real = sum(counts), width * len(rows) - sum(counts)
    if width in counts or padded - max(at_the_end, at_the_start) > _STRAYS * min(padded, real):
        return None
    return real, width - min(counts)


def rows_on_the_host(frames: Frames, tensors: Tensors, stack: CallStack) -> Rows | None:
    """The loop, or a generator that feeds it, may still hold a batch that was not yet moved."""
    objects = frames.objects
    for _, address in variables(objects, stack):
        with suppress(Unreadable):
            held = [address]
            if objects.kind(address).name == "generator" and (at := frames.of_generator(address)):
                held = at.locals
            for each in held:
                if not {"dict", "UserDict"}.isdisjoint(objects.kind(each).bases):
                    rows = rows_of(tensors, tensors_in(objects, tensors, {"": each}))
                    if rows and rows.lengths and rows.source == "mask":
                        return rows
    return None


def spans_the_rows(tensor: Tensor, rows: Rows) -> bool:
    """Whether a layer with this input works on every position. One after pooling does not."""
    shape = tensor.shape
    if len(shape) == 2:
        is_ids = shape == (rows.size, rows.width) and "int" in (tensor.dtype or "")
        return is_ids or shape[0] == rows.size * rows.width
    return rows.width in shape and (rows.size in shape or rows.size == 1)


def tokens_of(looks: Sequence[Rows], reads_sequences: bool, embeds: bool) -> Tokens | None:
    if len(looks) < _FEWEST_LOOKS:
        return None
    padding = _padding_of(looks)
    if looks[-1].source == "pad value" and not embeds:
        return None
    # A row of ids may as well be a table's categories.
    is_padded = padding is not None and padding.share > _STRAYS
    if not (looks[-1].named_as_tokens or reads_sequences or is_padded):
        return None
    # A look finds a batch by its size, which the harmonic mean undoes.
    positions = statistics.harmonic_mean([each.size * each.width for each in looks])
    unknown = padding is None and looks[-1].source == "mask"
    widths = [each.width for each in looks]
    return Tokens(
        None if unknown else round(positions * (1 - (padding.share if padding else 0)), 1),
        (min(widths), max(widths)),
        padding,
    )


def _padding_of(looks: Sequence[Rows]) -> Padding | None:
    read = [(each, *each.lengths) for each in looks if each.lengths]
    if len(read) < max(_FEWEST_LOOKS, len(looks) / 2):
        return None
    shares = [1 - real / (each.size * each.width) for each, real, _ in read]
    mean = statistics.fmean(shares)
    return Padding(
        share=round(mean, 3),
        deviation=round(statistics.fmean((each - mean) ** 2 for each in shares) ** 0.5, 3),
        batches=len({each[:3] for each, _, _ in read}),
        beyond_longest=round(statistics.fmean(1 - n / each.width for each, _, n in read), 3),
        computed=round(statistics.fmean(each.computed for each in looks), 3),
        source=looks[-1].source,
    )
