"""What the loader's findings say of its stages: which costs what, and its line."""

from trainmon.analysis.loader.loading import Loading
from trainmon.analysis.summary import Summary
from trainmon.origin import package_of
from trainmon.rules.support import line_shares
from trainmon.schema.pipeline import COLLATE, DECODE, READ, StageCount
from trainmon.schema.report import Location
from trainmon.schema.samples import Frame
from trainmon.units import milliseconds, percent, pixels

_LEADS = 0.3  # Of loading. A smaller stage would be a misleading headline.
_WORTH_NAMING = 0.05  # Of loading. A smaller stage may be a stray look.
_STOCK = {"torch", "torchvision", "timm", "albumentations", "albucore", "datasets", "PIL", "numpy"}
"""Nobody edits these to speed a job up."""


def costliest_stage(summary: Summary, location: Location | None) -> str | None:
    """A sentence, where a stage says more than the costliest line does."""
    stages = summary.loader.stages
    if stages is None or stages.share(stage := stages.costliest) < _LEADS:
        return None
    stock = location is not None and package_of(location.file) in _STOCK
    if not (stage.input_size or stage.within or (stock and stage.name == DECODE)):
        return None
    ms, end = stages.ms(stage), stages.reading.sample_size
    cost = f"{milliseconds(ms)} a sample" if ms else f"{percent(stages.share(stage))} of loading"
    sentence = f"{_subject(stage)} takes {cost}"
    shrinks = end if stage in stages.larger_than(end) else None
    if stage.name == DECODE:
        return sentence + (f", for images that end as {pixels(shrinks)}." if shrinks else ".")
    if stage.input_size:
        sentence += f" on {pixels(stage.input_size)} images"
    return sentence + (f" that end as {pixels(shrinks)}." if shrinks else ".")


def stage_evidence(summary: Summary, loading: Loading) -> list[str]:
    """The stages, and then the lines."""
    if (stages := summary.loader.stages) is None:
        return line_shares(loading.hot, "loading time")
    reading = stages.reading
    named = (
        f"{each.name} {percent(stages.share(each))}"
        for each in reading.stages[:4]
        if stages.share(each) >= _WORTH_NAMING
    )
    lead = "Loading"
    if stages.ms_per_sample:
        lead += f" takes {milliseconds(stages.ms_per_sample)} a sample"
    evidence = [f"{lead}: {', '.join(named)}."]
    hottest = loading.hot[0].location if loading.hot else None
    if stages.costliest.built_at:
        place = summary.code.location(stages.costliest.built_at)
        evidence.append(f"{stages.costliest.name} is built at {place}.")
    elif reading.built_at and _is_stock(summary, loading, hottest):
        place = summary.code.location(reading.built_at)
        evidence.append(f"The {reading.builds} is built at {place}.")
    # Lines are sampled apart from stages, and would give the same thing a second share.
    names = {each.name for each in reading.stages}
    others = [
        hot
        for hot in loading.hot[:3]
        if names.isdisjoint((hot.callee, hot.location.function.removesuffix(".__call__")))
    ]
    return evidence + line_shares(others, "loading time")


def line_to_change(summary: Summary, loading: Loading, hottest: Location | None) -> Location | None:
    """The costliest line or, where that is a stock library's, the one that chose to use it."""
    stages = summary.loader.stages
    if stages is None or not _is_stock(summary, loading, hottest) or loading.row_by_row:
        return hottest
    built_at = stages.costliest.built_at or stages.reading.built_at
    return summary.code.location(built_at) if built_at else hottest


def _is_stock(summary: Summary, loading: Loading, hottest: Location | None) -> bool:
    """With no code of the user's beneath it, the costliest line is the loop over the loader."""
    if hottest is None or package_of(hottest.file) in _STOCK or loading.in_dataset_code < 0.5:
        return True
    at = summary.code.loop_headed_by(Frame(hottest.file, hottest.line, hottest.function))
    return bool(at and at.loop.trains)


def _subject(stage: StageCount) -> str:
    if stage.name == DECODE and stage.input_size:
        return " ".join(filter(None, ["Decoding", pixels(stage.input_size), stage.format, "files"]))
    return {DECODE: "Decoding", READ: "Reading", COLLATE: "Collating"}.get(stage.name, stage.name)
