"""The model and the data pipeline as trees, and the opportunities, as every format shows them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import asdict

from trainmon.render.wording import action, of_rank, price
from trainmon.schema.model import Batch, Model
from trainmon.schema.report import Opportunity, Report
from trainmon.units import UNKNOWN, milliseconds, percent, pixels

HOST_TIME = "The times are the host's, launching kernels or waiting. They are not kernel time."
_WORTH_A_ROW = 0.005
_MOST_TENSORS = 6
_Path = tuple[str, ...]


class Branch(NamedTuple):
    path: _Path
    share: float
    ms: float | None
    detail: str = ""
    lines: str = ""
    """Those that join it to its parent."""

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def depth(self) -> int:
        return len(self.path) - 1

    @property
    def time(self) -> str:
        return UNKNOWN if self.ms is None else milliseconds(self.ms)


class Tree(NamedTuple):
    title: str
    header: tuple[str, str, str, str]
    """Of the name, the share, the time and the detail."""
    branches: list[Branch]
    facts: list[tuple[str, str]]


def data_tree(report: Report) -> Tree:
    stages = report.pipeline or []
    found: dict[_Path, Branch] = {}
    for stage in stages:
        path = stage.within if stage.within[-1:] == (stage.name,) else (*stage.within, stage.name)
        # A list's own time goes into its row.
        for depth in range(1, len(path) + 1):
            so_far = found.get(path[:depth], Branch(path[:depth], 0.0, 0.0))
            ms = None if stage.ms_per_sample is None else (so_far.ms or 0.0) + stage.ms_per_sample
            found[path[:depth]] = so_far._replace(share=so_far.share + stage.share, ms=ms)
        if stage.input_size:
            found[path] = found[path]._replace(detail=pixels(stage.input_size))
    facts = []
    if total := sum(stage.ms_per_sample or 0.0 for stage in stages):
        facts.append(("In all", f"{milliseconds(total)} a sample"))
    if report.sample_size:
        facts.append(("Output", f"{pixels(report.sample_size)} images"))
    header = "Stage", "Share", "A sample", "Input"
    return Tree(of_rank("Data pipeline", report), header, _in_order(list(found.values())), facts)


def model_tree(report: Report, most: int | None = None) -> Tree:
    """`most` keeps only so many parts, the costliest."""
    model = report.model
    parts = [
        Branch(tuple(each.name.split(".")), each.share, each.ms_per_step, each.type)
        for each in (model.parts if model else ())
    ]
    parts = sorted(parts, key=lambda each: (-each.share, each.depth))[:most]
    facts = [("Model", _model(model))] if model else []
    facts += [("Batch", _batch(report.batch))] if report.batch else []
    settings = asdict(report.settings) if report.settings else {}
    if known := [f"{name}={value}" for name, value in settings.items() if value is not None]:
        facts.append(("Settings", ", ".join(known)))
    # Unknown is not taken for a CPU.
    on_the_host = model is None or model.time_is == "computing" or model.device == "cpu"
    if model and parts and model.samples:
        # Two standard errors of a share of one half, which is the least certain.
        doubt = f"{model.samples} of the forward pass, so a share may be off by"
        facts.append(("Samples", f"{doubt} {100 / model.samples**0.5:.0f} points"))
    facts += [("Time", HOST_TIME)] * bool(parts and not on_the_host)
    header = "Module", "Forward", "A step" if on_the_host else "Host time", "Type"
    return Tree(of_rank("Model", report), header, _in_order(parts), facts)


def opportunity(each: Opportunity) -> tuple[str, str]:
    """What to do with its gain, and why with its price."""
    return action(each), " ".join([*each.evidence, price(each)]).strip()


def plain_rows(tree: Tree, bar: int = 16, longest: int = 30) -> list[list[str]]:
    """With the header, unless there are none."""
    name, share, time, detail = tree.header
    rows = [
        [
            ("  " * each.depth + each.name)[:longest],
            percent(each.share).rjust(len(share)),
            each.time.rjust(len(time)),
            "#" * round(bar * each.share),
            each.detail[: longest - 10],
        ]
        for each in tree.branches
    ]
    return [[name, share, time, "", detail * any(row[-1] for row in rows)], *rows] if rows else []


def _in_order(branches: Sequence[Branch]) -> list[Branch]:
    """Each before its children, the costliest first."""
    children: dict[_Path, list[Branch]] = defaultdict(list)
    for each in sorted(branches, key=lambda each: -each.share):
        if each.share >= _WORTH_A_ROW:
            children[each.path[:-1]].append(each)

    def beneath(parent: _Path, lead: str) -> Iterator[Branch]:
        for each in children[parent]:
            joint, below = ("╰ ", "  ") if each is children[parent][-1] else ("├ ", "│ ")
            yield each._replace(lines=lead + joint if parent else "")
            yield from beneath(each.path, lead + below if parent else "")

    return list(beneath((), ""))


def _model(model: Model) -> str:
    words = [model.name + (f" in {', '.join(model.wrappers)}" if model.wrappers else "")]
    if model.parameters is not None:
        trains = model.trainable_parameters
        some = "" if trains in (None, model.parameters) else f" ({trains:,} train)"
        words.append(f"{model.parameters:,} parameters{some}")
    place = " ".join(filter(None, [model.dtype, model.device and f"on {model.device}"]))
    return ", ".join(filter(None, [*words, place]))


def _batch(batch: Batch) -> str:
    tensors = [
        f"{each.name} {'x'.join(map(str, each.shape)) or 'scalar'} {each.dtype or ''}".rstrip()
        for each in batch.tensors[:_MOST_TENSORS]
    ]
    tensors += [f"{more} more"] if (more := len(batch.tensors[_MOST_TENSORS:])) else []
    tensors += [] if batch.padding is None else [f"{percent(batch.padding)} padding"]
    return ", ".join(tensors) or "unknown"
