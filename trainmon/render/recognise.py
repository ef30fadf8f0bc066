"""Tells whether the whole of a file could be one report of trainmon's, of this release or another.

Only such a file may be replaced, so any doubt means no.
"""

import re
from pathlib import Path
from typing import Any

import msgspec

from trainmon.render.text import wrap
from trainmon.render.wording import TITLES
from trainmon.schema.comparison import Comparison
from trainmon.schema.report import Report

_MOST_BYTES, _MOST_PROSE = 256 << 20, 2 << 20
_LARGE = (b"{", b"<!doctype html>", b"trainer", b"worker")

_SECTION = re.compile(
    r"(?:\d+\. |Timeline: |Sync points|Hot lines).*(?:\n  .*)*"
    r"|(?:Opportunities|(?:Data pipeline|Model)(?: of rank \d+)?)(?:\n  .*)+"
    r"|(?:Rank|Node)  .*(?:\n.+)*"
    r"|The .*(?:\n.+)*"
)
_MORE = r"(?: {10}\S.*\n)*"
_FACTS = re.compile(
    rf"Job(?: {{7}}.*)\n{_MORE}Watched   .*\n(?:(?!Job |Network ).+\n)*Network   .*\n{_MORE}"
    rf"(?:(?:Not read  |Note      ).*\n{_MORE})*"
)
_MARKDOWN = re.compile(
    r"## (?P<title>.+)\n\n.+\n\n"
    r"(?:(?:### (?:\d+\. .+|How it ended)(?:\n\n(?!### |\| |- |    ).+)?\n"
    r"|### (?:Opportunities|(?:Data pipeline|Model)(?: of rank \d+)?)\n"
    r"|(?!\| Reading \|)(?:\| .*\n)+|(?:- .*\n)+|(?:    .*\n)+)\n+)*"
    r"\| Reading \| Value \|\n\| --- \| --- \|\n\| Job \| .*\n(?:\| .* \|\n)+"
)
_COMPARISON = re.compile(
    r" +Before +After +Change\nFile .*\nWatched .*\nVerdict .*\nSteps a second .*\n"
    r"(?:Samples a second .*\n)?"
    r"(?:\w+, ms a step .*\n)*(?:Stage .+, ms a sample .*\n)*(?:Module .+, ms a step .*\n)*"
    r"(?:Setting \w+  .*\n)*(?:\n(?:(?:Gone   |New    |Still  |Note   | {7})\S.*\n)+)?"
)
_MARKDOWN_COMPARISON = re.compile(
    r"\*\*.+\*\*\n\n\|  \| Before \| After \| Change \|\n(?:\| .* \|\n)+"
    r"(?:\n(?:- \*\*(?:Gone|New|Still|Note):\*\* .*\n)+)?"
)
_FOLDED = re.compile(r"(?:trainer|worker)(?:;[^;]*:-?\d+\))* \d+")
_TRACE_EVENTS = {
    ("C", "ph", "name", "args", "pid", "ts"),
    ("M", "ph", "name", "args", "pid", "tid"),
    ("B", "ph", "name", "ts", "args", "pid", "tid"),
    ("E", "ph", "ts", "pid", "tid"),
}


def is_report(path: Path) -> bool:
    with path.open("rb") as file:
        data = file.read(_MOST_PROSE)
        if data.lstrip().startswith(_LARGE):
            data += file.read(_MOST_BYTES)
        if file.read(1):
            return False
    try:
        text = data.decode()
        kinds = (_is_text, _is_markdown, _is_html, _is_comparison, _is_folded, _is_json)
        return any(is_kind(text) for is_kind in kinds)
    except (ValueError, LookupError, TypeError, RecursionError, msgspec.DecodeError):
        return False


def _is_paragraph(text: str) -> bool:
    """Its lines are broken where ours would be, which those of a log are not."""
    return wrap(text.replace("\n", " ")) == text


def _is_text(text: str) -> bool:
    if text.partition(": ")[0] not in TITLES:
        return False
    headline, *sections, facts = text.split("\n\n")
    whole = _FACTS.fullmatch(facts) and all(map(_SECTION.fullmatch, sections))
    return bool(whole) and _is_paragraph(headline)


def _is_markdown(text: str) -> bool:
    found = _MARKDOWN.fullmatch(text)
    return found is not None and found["title"] in TITLES.values()


def _is_html(text: str) -> bool:
    return (
        text.lstrip().startswith("<!doctype html>")
        and "\n<title>trainmon: " in text
        and '\n<footer class="quiet">trainmon ' in text
        and text.rstrip().partition("</body>\n</html>")[1:] == ("</body>\n</html>", "")
    )


def _is_comparison(text: str) -> bool:
    summary, _, rest = text.partition("\n\n")
    plain = _COMPARISON.fullmatch(rest) and _is_paragraph(summary)
    return bool(plain or _MARKDOWN_COMPARISON.fullmatch(text))


def _is_folded(text: str) -> bool:
    lines = text.removesuffix("\n").split("\n")
    return ";" in text and all(map(_FOLDED.fullmatch, lines)) and lines == sorted(lines)


def _is_json(text: str) -> bool:
    document = msgspec.json.decode(text, type=dict[str, Any])
    if "schema" in document:
        msgspec.json.decode(text, type=Comparison if "before" in document else Report)
        return True
    if "$schema" in document:
        return str(document["exporter"]).startswith("trainmon ")
    # A trace names no writer, but other tools space and order its fields differently.
    ours = text.startswith('{"traceEvents":[') and text.endswith('],"displayTimeUnit":"ms"}\n')
    return ours and all((e["ph"], *e) in _TRACE_EVENTS for e in document["traceEvents"])
