"""How many tokens a step takes, and how much padding, over all its masks and model calls."""

from collections import Counter, deque
from collections.abc import Sequence
from statistics import fmean, harmonic_mean, median_high, median_low, pstdev

from trainmon.origin import origin_of
from trainmon.probes.cpython.frames import Scope
from trainmon.probes.cpython.objects import Objects
from trainmon.probes.training.batches import STRAYS, Batch, Rows
from trainmon.probes.training.roots import CallStack
from trainmon.schema.model_reading import Padding, Tokens

_FEWEST_LOOKS = 5  # Fewer say little of batches that vary.
_KEPT = 60  # Enough for a mean, and soon replaced when the job changes.
_STRAY_SITE = 0.1  # A call that ends while the stack is read seems to come from a later line.
_LOOKS_A_CALL = 3  # With so many, neither a call nor the backward pass falls between two looks.
_FEWEST_STEPS = 2  # One may have been cut by the start of the watch.
_LOOP_COUNTS, _THEN_ONE_IN = 5, 40  # Counting the loops of a stack takes about a millisecond.
_DEEPEST_NESTING = 8  # Of the loops in one function.
_PLAIN_LOOPS = frozenset(
    {"list_iterator", "tuple_iterator", "range_iterator", "enumerate", "zip", "list", "tuple"}
    | {"dict_keyiterator", "dict_valueiterator", "dict_itemiterator"}
)
_Site = frozenset[tuple[int, int]]
"""The code and the instruction of each frame that leads to a call."""


class Calls:
    """A look sees one call of the model. This tells whether a step makes more, and on what."""

    def __init__(self, objects: Objects) -> None:
        self._sites: deque[_Site] = deque(maxlen=_KEPT)
        self._backward_site: _Site = frozenset()
        self._around_calls, self._around_backward = _LoopCounts(objects), _LoopCounts(objects)
        self._this_step: list[Batch] = []
        self._steps: deque[set[Rows]] = deque(maxlen=_KEPT)

    def saw_call(self, callers: CallStack, instructions: list[int], batch: Batch) -> None:
        self._sites.append(_site(callers, instructions))
        self._around_calls.look(callers)
        if len(self._this_step) < _KEPT * _LOOKS_A_CALL:
            self._this_step.append(batch)

    def saw_backward(self, stack: CallStack, instructions: list[int]) -> None:
        looks, self._this_step = self._this_step, []
        if not looks:
            return
        self._backward_site = _site(stack, instructions)
        self._around_backward.look(stack)
        if len(looks) >= _LOOKS_A_CALL * len({each.rows for each in looks}):
            # As a set, since a teacher and its student get the same rows.
            self._steps.append({rows for each in looks for rows in each.rows})

    def tokens_a_step(self, looks: Sequence[Batch], padding: float) -> float | None:
        """None if a step may make several calls, and is too quick for all to be seen."""
        if not self._may_be_several():
            # A look finds a batch by its size, which the harmonic mean undoes.
            return harmonic_mean([each.positions for each in looks]) * (1 - padding)
        usual = median_high(map(len, self._steps)) if self._steps else 0
        whole = [Batch(tuple(each)) for each in self._steps if len(each) == usual]
        if len(whole) < _FEWEST_STEPS:
            return None
        return fmean(b.tokens if b.is_read else b.positions * (1 - padding) for b in whole)

    def _may_be_several(self) -> bool:
        """The model is called from several places, or in a loop that ends before backward."""
        sites = Counter(self._sites).most_common()
        for site, looks in sites[1:]:
            went_on_to_backward = site & (self._backward_site - sites[0][0])
            if looks > _STRAY_SITE * len(self._sites) and not went_on_to_backward:
                return True
        inner, outer = self._around_calls.usual, self._around_backward.usual
        return inner is not None and outer is not None and inner > outer


class _LoopCounts:
    """How many `for` loops are running at one point of the step."""

    def __init__(self, objects: Objects) -> None:
        self._objects, self._looks = objects, 0
        self._counts: deque[int] = deque(maxlen=_LOOP_COUNTS)

    @property
    def usual(self) -> int | None:
        return median_low(self._counts) if self._counts else None

    def look(self, stack: CallStack) -> None:
        self._looks += 1
        if len(self._counts) == _LOOP_COUNTS and self._looks % _THEN_ONE_IN:
            return
        objects = self._objects
        frames = (each for each in stack if origin_of(each[1].file) in ("user", "library"))
        running = (i for each in frames for i in Scope(objects, *each).iterators(_DEEPEST_NESTING))
        self._counts.append(sum(objects.kind(each).name in _PLAIN_LOOPS for each in running))


def _site(stack: CallStack, instructions: list[int]) -> _Site:
    frames = zip(stack, instructions, strict=False)
    return frozenset(
        (code.address, at) for (_, code), at in frames if origin_of(code.file) != "torch"
    )


def tokens_of(
    looks: Sequence[Batch], calls: Calls, reads_sequences: bool, embeds: bool
) -> Tokens | None:
    if len(looks) < _FEWEST_LOOKS:
        return None
    padding, latest = _padding_of(looks), looks[-1].rows[0]
    if latest.source == "pad value" and not embeds:
        return None
    # A row of ids may as well be a table's categories.
    is_padded = padding is not None and padding.share > STRAYS
    if not (latest.named_as_tokens or reads_sequences or is_padded):
        return None
    tokens = None
    if padding or latest.source != "mask":
        tokens = calls.tokens_a_step(looks, padding.share if padding else 0.0)
    widths = [rows.width for each in looks for rows in each.rows]
    return Tokens(tokens and round(tokens, 1), (min(widths), max(widths)), padding)


def _padding_of(looks: Sequence[Batch]) -> Padding | None:
    read = [each for each in looks if each.is_read]
    if len(read) < max(_FEWEST_LOOKS, len(looks) / 2):
        return None
    shares = [1 - each.tokens / each.positions for each in read]
    return Padding(
        share=round(fmean(shares), 3),
        deviation=round(pstdev(shares), 3),
        batches=len({(each.positions, each.tokens, each.beyond_longest) for each in read}),
        beyond_longest=round(fmean(each.beyond_longest / each.positions for each in read), 3),
        computed=round(fmean(each.computed for each in looks), 3),
        source=looks[-1].rows[0].source,
    )
