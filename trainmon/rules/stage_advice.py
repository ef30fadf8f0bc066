"""What the loader's findings say of its stages: which costs what, its line, and what to change."""

from trainmon.analysis.loader.loading import Loading
from trainmon.analysis.loader.stages import Stages
from trainmon.analysis.summary import Summary
from trainmon.origin import package_of
from trainmon.rules.gain import for_a_model
from trainmon.rules.settings import name_of
from trainmon.rules.support import line_shares
from trainmon.schema.pipeline import COLLATE, DECODE, READ, StageCount
from trainmon.schema.report import Action, Location, Speedup
from trainmon.schema.samples import Frame
from trainmon.units import milliseconds, percent, pixels

_LEADS = 0.3  # Of loading. A smaller stage would be a misleading headline.
_WORTH_NAMING = 0.05  # Of loading. A smaller stage may be a stray look.
_WORTH_SAVING = 0.15  # Of loading. Less does not repay changing a pipeline or its files.
_SURELY_SAVED = 0.92  # Not all of a stage's time goes by the pixel.
SURE_GAIN = 1.03  # Two runs of the same job differ by as much.
MEASURING = 1.1  # The error that is allowed for in the pipeline's model.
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


def line_of_the_loader(summary: Summary) -> Location | None:
    """Where its settings are typed."""
    reading = next((tick.pipeline for tick in reversed(summary.ticks) if tick.pipeline), None)
    built_at = reading.loader_built_at if reading else None
    return summary.code.location(built_at) if built_at else None


def _is_stock(summary: Summary, loading: Loading, hottest: Location | None) -> bool:
    """With no code of the user's beneath it, the costliest line is the loop over the loader."""
    if hottest is None or package_of(hottest.file) in _STOCK or loading.in_dataset_code < 0.5:
        return True
    at = summary.code.loop_headed_by(Frame(hottest.file, hottest.line, hottest.function))
    return bool(at and at.loop.trains)


def cheaper_stages(summary: Summary, removed: Speedup) -> list[Action]:
    """Those that surely gain, the most promising first. None beats `removed`, all loading gone."""
    if (stages := summary.loader.stages) is None:
        return []
    actions = []
    for saved, action in _options(summary, stages):
        if saved >= _WORTH_SAVING and (gain := _gain(summary, stages, saved, removed)):
            actions.append(Action(action.text, action.setting, action.value, gain))
    # One setting or a moved line is less work than converting a data set.
    best = max((each.speedup.low for each in actions if each.speedup), default=1.0)
    return sorted(actions, key=lambda a: not a.speedup or a.speedup.high - 1 < (best - 1) / 2)


def _options(summary: Summary, stages: Stages) -> list[tuple[float, Action]]:
    """Each with the share of loading that it saves, the least work first."""
    options, end = [], stages.reading.sample_size
    if setting := name_of(summary, "cache"):
        text = f"Set {setting}=ram, if the resized images fit in memory: each is then decoded once."
        options.append((stages.share(*stages.from_files), Action(text, setting, "ram")))
    elif end and (early := stages.before_the_crop):
        names = " and ".join(each.name for each in early[:2])
        text = f"Shrink first: run {names} after the step down to {pixels(end)}."
        options.append((stages.saved_at(end, early), Action(text)))
    if size := stages.size_to_store:
        large = stages.larger_than(size)
        lead = "Store smaller files" if stages.from_files else "Keep smaller images"
        text = f"{lead}: resize them once to about {pixels(size)}, if that is detail enough."
        options.append((stages.saved_at(size, large), Action(text)))
    return options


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


def _subject(stage: StageCount) -> str:
    if stage.name == DECODE and stage.input_size:
        return " ".join(filter(None, ["Decoding", pixels(stage.input_size), stage.format, "files"]))
    return {DECODE: "Decoding", READ: "Reading", COLLATE: "Collating"}.get(stage.name, stage.name)
