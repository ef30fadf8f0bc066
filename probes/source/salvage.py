"""Parses a file without the functions, or statements outside of any, that do not parse."""

import ast
import re
import warnings

_MOST_PARTS, _MOST_CHARACTERS = 32, 2 << 20
_FUNCTION = re.compile(r"\s*(async\s+)?def\s")
_CONTINUES = re.compile(r"\s*($|[#)\]}]|(else|elif|except|finally)\b)")


def parse_what_can_be(source: str) -> tuple[ast.Module, tuple[range, ...]]:
    """The tree, and the numbers of the lines left out. Raises as `ast.parse` if that is no help."""
    lines = source.split("\n")
    skipped: list[range] = []
    tries = min(_MOST_PARTS, _MOST_CHARACTERS // (len(source) + 1))
    while True:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # They would be printed over the screen.
                return ast.parse("\n".join(lines)), tuple(sorted(skipped, key=min))
        except SyntaxError as error:
            if not (tries and error.lineno):
                raise
            tries -= 1
            start, end = _part_around(lines, min(error.lineno, len(lines)) - 1)
            # A definition, since decorators may stand above it.
            stub = "def _(): pass" if _is_definition(lines[start]) else "pass"
            margin = lines[start][: _indent(lines[start])]
            lines[start:end] = [margin + stub, *[""] * (end - start - 1)]
            part = range(start + 1, end + 1)
            skipped = [*(each for each in skipped if each.start not in part), part]


def _part_around(lines: list[str], index: int) -> tuple[int, int]:
    start, depth = index, len(lines[index]) + 1
    for at in range(index, -1, -1):
        if not _CONTINUES.match(lines[at]) and _indent(lines[at]) < depth:
            start, depth = at, _indent(lines[at])
            if not depth or _FUNCTION.match(lines[at]):
                break
    end, quotes = start + 1, _long_quotes(lines[start])
    for at in range(start + 1, len(lines)):
        line = lines[at]
        if not (quotes % 2 or _indent(line) > depth or _CONTINUES.match(line)):
            break
        quotes += _long_quotes(line)
        end = at + 1 if line.strip() else end
    return start, end


def _is_definition(line: str) -> bool:
    return bool(_FUNCTION.match(line)) or line.startswith("class ")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _long_quotes(line: str) -> int:
    return line.count('"""') + line.count("'''")
