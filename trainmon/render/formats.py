"""The formats that a report can take."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from trainmon.errors import UserError
from trainmon.render import exports
from trainmon.render.layout import Terminal
from trainmon.render.markdown import render_markdown
from trainmon.render.text import render_text
from trainmon.schema.report import Report

Format = Literal["text", "json", "md", "html", "speedscope", "folded", "perfetto"]

_BY_ENDING: dict[str, Format] = {
    ".txt": "text",
    ".log": "text",
    ".json": "json",
    ".md": "md",
    ".html": "html",
    ".htm": "html",
    ".speedscope": "speedscope",
    ".folded": "folded",
    ".perfetto": "perfetto",
}


def format_for(path: Path | None) -> Format:
    extension = path.suffix.lower() if path else ""
    if extension and extension not in _BY_ENDING:
        raise UserError(
            f"The extension {extension} names no format: add --format text, json, md or html."
        )
    return _BY_ENDING.get(extension, "text")


def as_json(record: msgspec.Struct) -> str:
    return msgspec.json.format(msgspec.json.encode(record), indent=2).decode() + "\n"


def render(report: Report, format: Format, terminal: Terminal | None = None) -> str:
    if format == "text":
        return render_text(report, terminal)
    if format == "json":
        return as_json(replace(report, stacks=msgspec.UNSET, damage=msgspec.UNSET))
    if format == "html":
        from trainmon.render.html import render_html  # Jinja is slow to import.

        return render_html(report)
    return {
        "md": render_markdown,
        "speedscope": exports.render_speedscope,
        "folded": exports.render_folded,
        "perfetto": exports.render_perfetto,
    }[format](report)
