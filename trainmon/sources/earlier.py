"""Filters what earlier releases read of a job, since they let through what this one hides.

0.2.0 masked only what looked like a secret, and 0.3.0 kept every number and module name.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import count
from typing import Any, Literal

from msgspec.structs import replace

from trainmon.probes.masking.arguments import PathCheck, all_but_numbers, shown_command, words_of
from trainmon.probes.masking.excerpts import excerpt_without_literals
from trainmon.probes.masking.names import is_harmless_name
from trainmon.probes.masking.numbers import without_codes
from trainmon.probes.masking.patterns import HIDDEN, mask_source, shown_device
from trainmon.schema.detail import Excerpt, MountRow
from trainmon.schema.model import ModelPart
from trainmon.schema.model_reading import PartLooks
from trainmon.schema.redaction import rewritten, without_source
from trainmon.schema.report import Location, Report
from trainmon.schema.round import Round, TickOrRound
from trainmon.schema.tick import AROUND, Job, Mount, SourceLine, Tick
from trainmon.sources.prefixes import name_and_secrets, without_secrets

Masking = Literal["0.2", "0.3", "today"]
"""Whose filter the text has been through."""

_REMEMBERED = 4096
"""Lines and names. Ticks repeat the same few hundred every second."""
_REMEMBERED_COMMANDS = 256
"""One for each rank of a large job."""
_NUMBERED = re.compile(r"(?s)(.*?)( \(\d+\))?")
"""The second of two nodes with one name ends in ` (2)`."""
_aliases = count()


def masking_of(writer: str) -> Masking:
    if writer.startswith(("0.1.", "0.2.")):
        return "0.2"
    return "0.3" if writer == "0.3.0" else "today"


def filtered_report(report: Report, masking: Masking) -> Report:
    if masking == "today":
        return report
    quoted = {old: new for old, new in _quotations(report, masking) if old != new}
    longest_first = "|".join(map(re.escape, sorted(quoted, key=len, reverse=True)))
    quotation = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)")

    def filtered(value: Any) -> Any:
        if isinstance(value, str):
            return quotation.sub(lambda found: quoted[found[0]], value) if quoted else value
        return _filtered(value, masking)

    return rewritten(report, filtered)


def filtered_reading(reading: TickOrRound, masking: Masking) -> TickOrRound:
    """For what a node sends. Searching every field of every tick would cost too much."""
    if masking == "today":
        return reading
    if isinstance(reading, Round):
        tick = partial(_tick, masking=masking)
        nodes = tuple(replace(node, ticks=tuple(map(tick, node.ticks))) for node in reading.nodes)
        return replace(reading, job=_filtered(reading.job, masking), nodes=nodes)
    return _tick(reading, masking)


def _tick(tick: Tick, masking: Masking) -> Tick:
    def each(values: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(_filtered(value, masking) for value in values)

    # A node can be upgraded, so no risk is taken on where its strings begin.
    tick = without_source(tick) if masking == "0.2" else tick
    model = tick.model and replace(tick.model, parts=each(tick.model.parts))
    job = _filtered(tick.job, masking)
    return replace(tick, job=job, lines=each(tick.lines), mounts=each(tick.mounts), model=model)


def _filtered(value: Any, masking: Masking) -> Any:
    match value:
        case Job():
            return replace(value, command=_command(value.command, masking))
        case SourceLine():
            return _source_line(value, masking)
        case Location(text=str(text)):
            return replace(value, text=_lines([text], 0, masking)[0])
        case Excerpt(lines=[_, *_]):
            return _excerpt(value, masking)
        case Mount() | MountRow():
            return replace(value, device=shown_device(value.device))
        case ModelPart() | PartLooks():
            return replace(value, name=_module_name(value.name))
    return value


def _quotations(report: Report, masking: Masking) -> Iterator[tuple[str, str]]:
    """The names that sentences may repeat, each with what is shown of it."""
    for node in report.nodes:
        name, secrets = _node_name(node.name, masking)
        yield node.name, name
        if node.problem and secrets:
            yield node.problem, without_secrets(node.problem, secrets)
    for mount in report.mounts:
        if mount.device:
            yield mount.device, shown_device(mount.device)
    for part in report.model.parts if report.model else ():
        yield part.name, _module_name(part.name)


def _paths(masking: Masking) -> PathCheck:
    """Which paths existed for the job cannot be found out any more, unless 0.3.0 did."""
    return (lambda _: ()) if masking == "0.2" else all_but_numbers


@lru_cache(_REMEMBERED_COMMANDS)
def _command(command: str, masking: Masking) -> str:
    return shown_command(words_of(command), _paths(masking))


def _node_name(name: str, masking: Masking) -> tuple[str, tuple[str, ...]]:
    """0.2.0 called a node by the whole of its --via prefix."""
    found = _NUMBERED.fullmatch(name)
    assert found
    prefix, number = found.groups("")
    if " " not in prefix or prefix == "this host":
        return name, ()
    shown, secrets = name_and_secrets(words_of(prefix), _paths(masking))
    return shown + number, secrets


@lru_cache(_REMEMBERED)
def _module_name(name: str) -> str:
    keys = name.split(".")
    return ".".join(k if k.startswith(HIDDEN) or is_harmless_name(k) else _alias(k) for k in keys)


@cache
def _alias(key: str) -> str:
    """Hidden modules must stay apart in the tree, and keep their names from tick to tick."""
    return f"{HIDDEN}{next(_aliases)}"


@lru_cache(_REMEMBERED)
def _source_line(line: SourceLine, masking: Masking) -> SourceLine:
    running = min(line.line - 1, AROUND)
    if not 0 <= running < len(line.around):
        return replace(line, text=_lines([line.text], 0, masking)[0], around=())
    around = _lines(line.around, running, masking)
    text = _lines([line.text], 0, masking)[0]
    return replace(line, text=HIDDEN if around[running] == HIDDEN else text, around=tuple(around))


def _excerpt(excerpt: Excerpt, masking: Masking) -> Excerpt:
    shares = [each.share for each in excerpt.lines]
    texts = [each.text for each in excerpt.lines]
    if masking == "0.2" and not any(shares):
        texts = [HIDDEN] * len(texts)  # No line is known to be code.
    else:
        texts = _lines(texts, shares.index(max(shares)), masking)
    lines = [replace(each, text=text) for each, text in zip(excerpt.lines, texts, strict=True)]
    return replace(excerpt, lines=lines)


def _lines(lines: Sequence[str], running: int, masking: Masking) -> list[str]:
    if masking == "0.2":
        code = excerpt_without_literals(lines, running)
        lines = list(map(mask_source, code, ["", *code]))
    return list(map(without_codes, lines, ["", *lines]))
