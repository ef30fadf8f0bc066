"""Turns a case's text markers into line numbers."""

import ast
from pathlib import Path


def planted_lines(script: Path, markers: tuple[str, ...]) -> tuple[int, ...]:
    source = script.read_text()
    statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    lines: set[int] = set()
    for marker in markers:
        found = [number for number, text in enumerate(source.splitlines(), 1) if marker in text]
        if len(found) != 1:
            raise ValueError(f"{marker!r} is on {len(found)} lines of {script.name}, not on one")
        lines.update(min((s for s in map(_span, statements) if found[0] in s), key=len))
    return tuple(sorted(lines))


def _span(statement: ast.stmt) -> range:
    """A function counts whole; a loop or a branch by its header alone."""
    if hasattr(statement, "body") and not isinstance(statement, ast.FunctionDef):
        return range(statement.lineno, statement.body[0].lineno)
    return range(statement.lineno, statement.end_lineno + 1)
