"""The formats that a report can take."""

from pathlib import Path
from typing import Literal

import msgspec

from trainmon.errors import UserError
from trainmon.records.report import Report
from trainmon.report.text import render_text

Format = Literal["text", "json", "html"]

_BY_EXTENSION: dict[str, Format] = {
    "": "text",
    ".txt": "text",
    ".log": "text",
    ".json": "json",
    ".html": "html",
    ".htm": "html",
}


def format_for(path: Path | None) -> Format:
    extension = path.suffix.lower() if path else ""
    if extension not in _BY_EXTENSION:
        raise UserError(
            f"The extension {extension} names no format: add --format text, json or html."
        )
    return _BY_EXTENSION[extension]


def render(report: Report, format: Format) -> str:
    if format == "json":
        return msgspec.json.format(msgspec.json.encode(report), indent=2).decode() + "\n"
    if format == "html":
        from trainmon.report.html import render_html  # Jinja is slow to import.

        return render_html(report)
    return render_text(report)
