"""Where each call of a flame graph lies in the terminal's cells, and how it is drawn."""

from typing import NamedTuple

from textual.content import Content

from trainmon.render.flame import Call
from trainmon.tui.text import FIGURE
from trainmon.units import percent

Path = tuple[str, ...]
"""The labels from the root down. They outlast the tree, which each report builds anew."""


class ScreenBox(NamedTuple):
    path: Path
    call: Call
    left: int
    right: int


def call_at(root: Call, path: Path) -> Call:
    for label in path:
        root = root.beneath[label]
    return root


def living(root: Call, path: Path) -> Path:
    """As much of the path as this tree has."""
    for depth, label in enumerate(path):
        if label not in root.beneath:
            return path[:depth]
        root = root.beneath[label]
    return path


def levels_of(root: Call, zoom: Path, width: int) -> list[list[ScreenBox]]:
    levels = [
        [ScreenBox(zoom[:n], call_at(root, zoom[:n]), 0, width)] for n in range(len(zoom) + 1)
    ]
    while levels[-1]:
        levels.append([])
        for path, call, left, right in levels[-2]:
            edge, scale = float(left), (right - left) / (call.share or 1.0)
            for child in call.children:
                start, edge = round(edge), edge + child.share * scale
                if round(edge) > start:
                    levels[-1].append(ScreenBox((*path, child.label), child, start, round(edge)))
    return levels[:-1]


def drawn(level: list[ScreenBox], chosen: Path | None, query: str) -> Content:
    parts: list[str | tuple[str, str]] = []
    edge = 0
    for index, (path, call, left, right) in enumerate(level):
        found = bool(query) and query.lower() in call.words
        colour = ("$own" if call.own else "$library") + "-too" * ((index + len(path)) % 2)
        lead = ("▶" if path == chosen else "▏") + "*" * found
        text = Content(lead + _name(call, right - left - len(lead)))
        cell = text.truncate(right - left, ellipsis=right - left > 4, pad=True).plain
        style = FIGURE if path == chosen else "$steps" if found else "$label" if query else colour
        parts += (" " * (left - edge), (cell, f"reverse {style}"))
        edge = right
    return Content.assemble(*parts)


def _name(call: Call, room: int) -> str:
    """In a narrow box, the end of a label tells more than its start."""
    names = [f"{call.label} {percent(call.share)}", call.label, call.label.rpartition(" ")[2]]
    if call.frame:
        names.append(f":{call.frame.line}" if call.own else call.frame.name)
    return next((name for name in names if len(name) <= room), names[2])
