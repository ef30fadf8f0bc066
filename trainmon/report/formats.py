"""The formats that a report can take."""

from pathlib import Path
from typing import Literal

import msgspec

from trainmon.errors import UserError
from trainmon.records.report import Report
from trainmon.report.markdown import render_markdown
from trainmon.report.text import render_text

Format = Literal["text", "json", "md", "html"]

_BY_EXTENSION: dict[str, Format] = {
    "": "text",
    ".txt": "text",
    ".log": "text",
    ".json": "json",
    ".md": "md",
    ".html": "html",
    ".htm": "html",
}


def format_for(path: Path | None) -> Format:
    extension = path.suffix.lower() if path else ""
    if extension not in _BY_EXTENSION:
        raise UserError(
            f"The extension {extension} names no format: add --format text, json, md or html."
        )
    return _BY_EXTENSION[extension]


def as_json(record: msgspec.Struct) -> str:
    return msgspec.json.format(msgspec.json.encode(record), indent=2).decode() + "\n"


def render(report: Report, format: Format) -> str:
    if format == "json":
        return as_json(report)
    if format == "md":
        return render_markdown(report)
    if format == "html":
        from trainmon.report.html import render_html  # Jinja is slow to import.

        return render_html(report)
    return render_text(report)
