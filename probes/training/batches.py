"""Describes what a model is called with. Values are read only to count the padding among them."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple

from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.masking.names import shown_key
from trainmon.probes.training.roots import CallStack, variables
from trainmon.probes.training.tensors import Tensor, Tensors

Inputs = dict[str, Tensor]
_MOST_TENSORS = 36  # Six columns of text, each with its ids, its mask and what the model adds.
_MOST_ITEMS, _DEEPEST = 12, 3  # A batch is a few small containers. Larger ones hold samples.
_MOST_KEYS = 48  # A batch's columns, with those that are no tensors.
_MOST_MET = 256  # In one argument. Containers in containers would multiply to 100,000 objects.
_SHORTEST_ROW = 8
_MASK = re.compile(r"(?<!global_)attention_mask$|(?P<marks_padding>pad(ding)?_mask)$")
"""A global attention mask marks a few special tokens, and not the padding."""
_NOT_BATCHES = frozenset({"Module", "module", "type", "function"})
_NAMED_AS_TOKENS = re.compile(r"(input_ids|token_ids|tokens)$")
STRAYS = 0.1
"""The pad value may also end a sentence."""


class Rows(NamedTuple):
    """Sequences that are padded to one width."""

    size: int
    width: int
    lengths: tuple[int, int] | None
    """Their sum and their greatest, where the values could be read."""
    source: Literal["mask", "pad value"]
    named_as_tokens: bool
    storage: int = 0
    """Tells them from others of the same lengths."""


class Batch(NamedTuple):
    """The sequences that a model is called with, such as questions and their answers."""

    rows: tuple[Rows, ...]
    computed: bool = False
    """The look found a layer that works on every position."""

    @property
    def is_read(self) -> bool:
        return all(each.lengths for each in self.rows)

    @property
    def positions(self) -> int:
        return sum(each.size * each.width for each in self.rows)

    @property
    def tokens(self) -> int:
        return sum(each.lengths[0] for each in self.rows if each.lengths)

    @property
    def beyond_longest(self) -> int:
        return sum(each.size * (each.width - each.lengths[1]) for each in self.rows if each.lengths)


def tensors_in(objects: Objects, tensors: Tensors, values: dict[str, int]) -> Inputs:
    found: Inputs = {}
    for name, value in values.items():
        for path, address in islice(_flattened(objects, tensors, name, value, _DEEPEST), _MOST_MET):
            if len(found) == _MOST_TENSORS:
                return found
            if tensor := tensors.read(address):
                found[path] = tensor
    return found


def fields_of(objects: Objects, values: dict[str, int]) -> dict[str, int]:
    """The attributes of arguments that are objects, as a batch of graphs or point clouds is."""
    found = {}
    for name, address in values.items():
        if _NOT_BATCHES.isdisjoint(objects.kind(address).bases):
            # PyG keeps them one object further in.
            stored = objects.attribute(address, "_store._mapping")
            fields = objects.entries(stored, {}) if stored else objects.members(address, {})
            for key, value in by_shown_keys(fields).items():
                found[f"{name}.{key}"] = value
    return found


def _flattened(
    objects: Objects, tensors: Tensors, name: str, address: int, depth: int
) -> Iterator[tuple[str, int]]:
    bases = objects.kind(address).bases
    inner: dict[str, int] = {}
    yield name, address
    if not depth or tensors.is_tensor(address):
        return
    if "UserDict" in bases or "dict" in bases:
        table = address if "dict" in bases else objects.attribute(address, "data")
        entries = objects.entries(table, {}, _MOST_KEYS)
        inner = {f"{name}.{key}": value for key, value in by_shown_keys(entries).items()}
    elif "tuple" in bases or "list" in bases:
        items = objects.items(address, _MOST_ITEMS)
        inner = {f"{name}[{index}]": value for index, value in enumerate(items)}
    for path, value in inner.items():
        yield from _flattened(objects, tensors, path.lstrip("."), value, depth - 1)


def by_shown_keys(entries: dict[str, int]) -> dict[str, int]:
    """The first of them. A dict may be keyed by its samples."""
    first = enumerate(islice(entries.items(), _MOST_KEYS))
    return {shown_key(key, place): value for place, (key, value) in first}


def batch_of(tensors: Tensors, inputs: Inputs) -> Batch | None:
    """By every mask or, with none, by every tensor of token ids."""
    flat = {n: t for n, t in inputs.items() if len(t.shape) == 2 and t.shape[1] >= _SHORTEST_ROW}
    ids = [name for name in flat if _NAMED_AS_TOKENS.search(name)]
    found = []
    for name, mask in flat.items():
        fits = any(each is not mask and each.shape[:2] == mask.shape for each in inputs.values())
        if fits and (match := _MASK.search(name)):
            values, (size, width) = tensors.values(mask), mask.shape
            pad = 1 if match["marks_padding"] else 0
            lengths = _lengths(_split(values, width), pad) if values else None
            found.append(Rows(size, width, lengths, "mask", bool(ids), mask.storage))
    if found:
        return Batch(tuple(dict.fromkeys(found)))  # One mask may be passed under two names.
    # Labels are padded too, and a prompt is masked out of them. So without names, the first counts.
    for name in ids or list(inputs)[:1]:
        if name in flat and (tensor := flat[name]).dtype in ("int64", "int32"):
            values, (size, width) = tensors.values(tensor), tensor.shape
            lengths = lengths_by_value(values, width) if values else None
            found.append(Rows(size, width, lengths, "pad value", bool(ids), tensor.storage))
    return Batch(tuple(found)) if found else None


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
    if width in counts or padded - max(at_the_end, at_the_start) > STRAYS * min(padded, real):
        return None
    return real, width - min(counts)


def batch_on_the_host(
    frames: Frames, tensors: Tensors, stack: CallStack, masks: int
) -> Batch | None:
    """The loop, or a generator that feeds it, may still hold a batch that was not yet moved."""
    objects = frames.objects
    for _, address in variables(objects, stack):
        with suppress(Unreadable):
            held = [address]
            if objects.kind(address).name == "generator" and (at := frames.of_generator(address)):
                held = at.locals
            for each in held:
                if not {"dict", "UserDict"}.isdisjoint(objects.kind(each).bases):
                    batch = batch_of(tensors, tensors_in(objects, tensors, {"": each}))
                    is_masked = batch and batch.is_read and batch.rows[0].source == "mask"
                    if batch and is_masked and len(batch.rows) >= masks:
                        return batch
    return None


def spans_the_rows(tensor: Tensor, rows: Rows) -> bool:
    """Whether a layer with this input works on every position. One after pooling does not."""
    shape = tensor.shape
    if len(shape) == 2:
        is_ids = shape == (rows.size, rows.width) and "int" in (tensor.dtype or "")
        return is_ids or shape[0] == rows.size * rows.width
    return rows.width in shape and (rows.size in shape or rows.size == 1)
