"""Says what was lost of source files that could be read only in part."""

from collections.abc import Sequence

from trainmon.schema.tick import PARSED_MIB, READ_MIB, SourceGap
from trainmon.units import counted

_NAMED = 5
_LOST = "loops, step counters and GPU syncs"


def source_notes(gaps: Sequence[SourceGap]) -> list[str]:
    notes = [_note(gap) for gap in gaps[:_NAMED]]
    if more := len(gaps[_NAMED:]):
        notes.append(f"The {_LOST} of {counted(more, 'more file')} may not be recognised.")
    return notes


def _note(gap: SourceGap) -> str:
    if gap.cause == "too_large_to_read":
        return (
            f"{gap.file} is over {READ_MIB} MiB, so its lines have no text, and its {_LOST} "
            "are not recognised."
        )
    if gap.cause == "too_large_to_parse":
        return f"{gap.file} is over {PARSED_MIB} MiB, so its {_LOST} are not recognised."
    spans = [str(a) if a == b else f"{a}-{b}" for a, b in gap.lines[:_NAMED]]
    spans += ["and more"] * (len(gap.lines) > _NAMED)
    one_line = sum(b - a + 1 for a, b in gap.lines) == 1
    part = f"line{'' if one_line else 's'} {', '.join(spans)} of " if spans else ""
    return (
        f"trainmon's Python {gap.python} cannot parse {part}{gap.file}, so the {_LOST} there are "
        "not recognised. If the job's Python is newer, install trainmon with that one."
    )
