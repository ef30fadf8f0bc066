"""A notebook's cell, and how the lines that Python runs lie in it."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from trainmon.origin import cell_name
from trainmon.probes.source.salvage import parse_what_can_be

_CELL_MAGIC = "get_ipython().run_cell_magic("
_ESCAPE = re.compile(r"^([ \t]*)(?:\w+ *= *)?[!%][\w%./].*$", re.MULTILINE)
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_ANONYMOUS: dict[type[ast.AST], str] = {
    ast.Lambda: "<lambda>",
    ast.ListComp: "<listcomp>",
    ast.SetComp: "<setcomp>",
    ast.DictComp: "<dictcomp>",
    ast.GeneratorExp: "<genexpr>",
}
Names = tuple[str, ...]
"""A function's name, after those of the classes and functions around it."""


class Cell:
    def __init__(self, number: int, text: str) -> None:
        """`text` is as IPython has it, which makes `%%time` a call with the body as a string."""
        self.name, self.text = cell_name(number), text
        self.magic, self.body = _magic_and_body(text)

    @property
    def body_offset(self) -> int:
        """What to add to a line of the body, which runs without the magic and blank lines."""
        return 1 + self.body[: -len(self.body.lstrip())].count("\n")

    @cached_property
    def source(self) -> str:
        """As Python, with each line where the notebook shows it."""
        if self.magic is None:
            return self.text
        source = f"\n{self.body}"
        with suppress(*_UNPARSABLE):
            if not parse_what_can_be(source)[1]:
                return source
        return _ESCAPE.sub(r"\1get_ipython()", source)  # Such as `!nvidia-smi`.

    def functions_at(self, line: int, qualified_name: str) -> list[Names]:
        """Those that have this line and this name, which before Python 3.11 is a bare one."""
        names = tuple(each for each in qualified_name.split(".") if each != "<locals>")
        around = (path for path, lines in self._functions if line in lines)
        return [path for path in around if path[-len(names) :] == names]

    @cached_property
    def _functions(self) -> list[tuple[Names, range]]:
        with suppress(*_UNPARSABLE):
            return list(_functions_in(parse_what_can_be(self.source)[0], ()))
        return []


def _magic_and_body(text: str) -> tuple[str | None, str]:
    if text.startswith(_CELL_MAGIC):
        with suppress(*_UNPARSABLE):
            match parse_what_can_be(text)[0].body:
                case [
                    ast.Expr(ast.Call(args=[ast.Constant(str(magic)), _, ast.Constant(str(body))]))
                ]:
                    return magic, body
    return None, ""


def _functions_in(parent: ast.AST, around: Names) -> Iterator[tuple[Names, range]]:
    for node in ast.iter_child_nodes(parent):
        names = around
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names = (*around, node.name)
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            yield names, range(first, (node.end_lineno or first) + 1)
        elif isinstance(node, ast.expr) and type(node) in _ANONYMOUS:
            names = (*around, _ANONYMOUS[type(node)])
            yield names, range(node.lineno, (node.end_lineno or node.lineno) + 1)
        yield from _functions_in(node, names)
