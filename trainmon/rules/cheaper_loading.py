"""Advice on making batches cheaper. An action gains only what the stages that it changes cost."""

from dataclasses import replace
from itertools import takewhile

from trainmon.analysis.loader.activity import Activity
from trainmon.analysis.loader.loading import Loading
from trainmon.analysis.loader.stages import Stages
from trainmon.analysis.summary import Summary
from trainmon.frameworks.dialect import Change
from trainmon.frameworks.stages import BY_THE_PIXEL, BY_THE_PIXEL_AND_THE_MEAN, TO_FLOATS
from trainmon.origin import origin_of
from trainmon.rules.actions import action_of, dialect_of, edit
from trainmon.rules.gain import MEASURING, SURE_GAIN, for_a_model, gain, narrowed
from trainmon.rules.support import capped_by_gpu, margin_of_share
from trainmon.schema.pipeline import COLLATE, DECODE, READ, StageCount
from trainmon.schema.report import Action, Location, Speedup
from trainmon.units import percent, pixels

_WORTH_SAVING = 0.15  # Of loading. Less does not repay changing a pipeline or its files.
_SURELY_SAVED = 0.92  # Some of a stage's time stays, whatever is done about it.
_REMEDIES: dict[Activity | None, str] = {
    "decoding": "decode once ahead of training",
    "collation": "move per-item work out of the collate function, or vectorise it",
    "a table lookup": "turn the table into plain arrays or a dict once, in the data set's __init__",
    "reading": "pack the items into a few large files, or load them into memory once",
}
_ROWS_AT_ONCE = (
    "Index whole batches at once, as in features[rows], in place of a DataLoader over single rows."
)


def cheaper_loading(
    summary: Summary, loading: Loading, removed: Speedup, location: Location | None
) -> list[Action]:
    """The least work first. None gains more than `removed`, which is for all loading gone."""
    if loading.row_by_row:
        return [edit(_ROWS_AT_ONCE, location, narrowed(summary, removed))]
    actions, stages = [], summary.loader.stages
    # torch's own collate function is not the user's to speed up.
    if stages and stages.costliest.name == COLLATE and loading.in_dataset_code < 1 / 2:
        text = f"{_ROWS_AT_ONCE} That works if the samples are rows of arrays."
        return [edit(text, location, narrowed(summary, removed))]
    for saved, change, line in _for_stages(summary, stages) if stages else ():
        if stages and saved >= _WORTH_SAVING and (by := _gain(summary, stages, saved, removed)):
            actions.append(action_of(summary, change, by, location=line))
    is_covered = any(each.effect != "training" for each in actions)
    return actions if is_covered else actions + _for_the_hottest(summary, loading, location)


def _for_stages(summary: Summary, stages: Stages) -> list[tuple[float, Change, Location | None]]:
    """Each with the share of loading that it saves, and its line."""
    built_at = stages.reading.built_at
    line = summary.code.location(built_at) if built_at else None
    caching = _caching(summary, stages)
    options = [(saved, change, None if change.call else line) for saved, change in caching]
    if last := _for_the_gpu(summary, stages):
        names = " and ".join(each.name for each in last)
        words = f"have the data set give uint8 images, and do {names} on whole batches on the GPU"
        change = Change(words=words, effect="numerics", price="The last bits may differ.")
        if summary.setup.feed is None:
            change = replace(change, condition="no other transform follows")
        options.append((stages.share(*last), change, line))
    early = [each for each in stages.before_the_crop if _commutes_with_cropping(each)]
    if early and (end := stages.reading.sample_size):
        names = " and ".join(each.name for each in early[:2])
        words = f"shrink first: run {names} after the step down to {pixels(end)}"
        change = Change(words=words, effect="numerics", price="Pixels may round differently.")
        if any(each.name in BY_THE_PIXEL_AND_THE_MEAN for each in early[:2]):
            change = replace(change, price="Contrast then pivots on the mean of the smaller image.")
        at = summary.code.location(early[0].built_at) if early[0].built_at else None
        options.append((stages.saved_at(end, early[:2]), change, at))
    if size := stages.size_to_store:
        lead = "store smaller files" if stages.from_files else "keep smaller images"
        change = Change(
            words=f"{lead}: resize them once to about {pixels(size)}",
            effect="training",
            price="That loses detail, and changes what a crop or a blur of fixed size covers.",
        )
        options.append((stages.saved_at(size, stages.larger_than(size)), change, None))
    return options


def _for_the_gpu(summary: Summary, stages: Stages) -> list[StageCount]:
    """The conversions that end the pipeline. A GPU does those for a batch at almost no cost."""
    if not summary.gpu.computing:
        return []
    last = TO_FLOATS
    if feed := summary.setup.feed:
        names = [each.name for each in feed.transforms]
        last = frozenset(takewhile(TO_FLOATS.__contains__, reversed(names)))
    return [each for each in stages.reading.stages if each.name in last]


def _commutes_with_cropping(stage: StageCount) -> bool:
    """A blur or a rotation gives another image once it is cropped or shrunk."""
    return stage.name in BY_THE_PIXEL | BY_THE_PIXEL_AND_THE_MEAN


def _caching(summary: Summary, stages: Stages) -> list[tuple[float, Change]]:
    """What comes before the first random transform is the same in every epoch."""
    feed, dialect = summary.setup.feed, dialect_of(summary)
    if dialect.caches_only_files:
        change = dialect.cache()
        return [(stages.share(*stages.from_files), change)] if change else []
    # A framework's own cache stops short of what it knows to be random.
    unsafe = {"stream", "model", "changed"} | (set() if dialect.cache() else {"random"})
    if feed is None or unsafe & {*feed.traits}:
        return []
    names = [each.name for each in feed.transforms]
    count = next((n for n, e in enumerate(feed.transforms) if e.is_random is not False), len(names))
    fixed, later = {READ, DECODE, *names[:count]}, set(names[count:])
    cached = [
        each
        for each in stages.reading.stages
        if later.isdisjoint((each.name, *each.within))
        and (fixed & {each.name, *each.within} or (not later and each.name != COLLATE))
    ]
    what = f"all that comes before {names[count]}" if later else "each sample"
    change = dialect.cache() or Change(
        words=f"cache {what}, which is the same in every epoch: compute it once, before training",
        condition="it fits in memory or on a fast disk",
    )
    return [] if dialect.is_cached else [(stages.share(*cached), change)]


def _gain(summary: Summary, stages: Stages, saved: float, removed: Speedup) -> Speedup | None:
    if (today := summary.loader.pipeline) is None:
        return None
    doubt = stages.margin(saved) / 2
    worst = today.with_loading(1 - _SURELY_SAVED * (saved - doubt)).seconds
    best = today.with_loading(max(0.0, 1 - saved - doubt)).seconds
    high = min(removed.high, MEASURING * max(1.0, today.seconds) / best)
    unexplained = max(0.0, 1 - today.seconds)
    low = 1 + ((today.seconds + unexplained) / (worst + unexplained) - 1) / MEASURING
    low = min(low, high / MEASURING)
    return for_a_model(summary, low, high) if low >= SURE_GAIN else None


def _for_the_hottest(summary: Summary, loading: Loading, location: Location | None) -> list[Action]:
    """The costliest function of the user's or, where a library does the work, its stage."""
    stages, hot = summary.loader.stages, next(iter(loading.hot), None)
    hot = next((each for each in loading.hot if each.location == location), hot)
    if location is None or hot is None:
        return []
    subject, share = f"the line at {location}", hot.share
    if hot.location != location or origin_of(location.file) != "user":
        subject = stages.costliest.name if stages else hot.callee or f"the code at {hot.location}"
        share = stages.share(stages.costliest) if stages else hot.share
    elif hot.function_share > 2 * hot.share and location.function != "<module>":
        subject, share = f"{location.function}, starting at {location}", hot.function_share
    how = _REMEDIES.get(loading.activity)
    if how is None and summary.setup.feed is None:  # Otherwise caching has been weighed already.
        how = "if it gives the same result in every epoch, compute that once"
    text = f"Speed up {subject}" + (f": {how}." if how else ".")
    text += f" It takes {percent(share)} of loading."
    cost = capped_by_gpu(summary, loading.saved_by_removing(share))
    is_crowded = bool(loading.workers and summary.host.cpu and summary.host.cpu.idle < 1)
    by = gain(summary, cost, margin_of_share(summary, cost), beside=is_crowded)
    return [edit(text, location, narrowed(summary, by))]
