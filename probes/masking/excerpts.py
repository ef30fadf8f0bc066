"""Takes comments and strings out of a few lines from the middle of a file that is not at hand."""

import re
from collections.abc import Sequence

from trainmon.probes.masking.literals import without_literals
from trainmon.probes.masking.patterns import HIDDEN

_TRIPLE_QUOTE = re.compile("\"\"\"|'''")
_OPENS_A_STRING = re.compile(r"[(\[{=,+]\s*[A-Za-z]{0,2}$")
_PROOF = "code"


def excerpt_without_literals(lines: Sequence[str], running: int) -> list[str]:
    """The line with the index `running` was seen to run, which is all that tells code from text."""
    above = _above(lines[:running])
    first_quote = _TRIPLE_QUOTE.search(lines[running])
    may_end_a_string = first_quote and not _opens(lines[running], first_quote)
    if above is None or may_end_a_string:
        return [HIDDEN * bool(each.strip()) for each in lines]
    shown = above + without_literals("\n".join(lines[running:]), parsed=False)
    return [each.rstrip() for each in shown]


def _above(lines: Sequence[str]) -> list[str] | None:
    """They may begin within a docstring, so each start is tried. None if none ends in code."""
    text = "".join(f"{each}\n" for each in lines)
    first_quote = _TRIPLE_QUOTE.search(text)
    starts = ["", '"""', "'''"] if first_quote and not _opens(text, first_quote) else [""]
    readings = []
    for start in starts:
        *shown, last = without_literals(start + text + _PROOF, parsed=False)
        if last == _PROOF:
            readings.append([shown[0].removeprefix(start), *shown[1:]] if shown else [])
    if not readings:
        return None
    return [each[0] if len(set(each)) == 1 else HIDDEN for each in zip(*readings, strict=True)]


def _opens(text: str, quote: re.Match[str]) -> bool:
    line = text[: quote.start()].rpartition("\n")[2]
    return _OPENS_A_STRING.search(line) is not None
