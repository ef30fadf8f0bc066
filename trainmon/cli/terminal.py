"""Tells whether output goes to a terminal, to a notebook's cell, or to neither."""

import os
import sys
from typing import TextIO

from trainmon.render.layout import Terminal

_USUAL = Terminal(80, 24)  # For one that gives its size as 0, as a serial line does.
_SET_BY_A_KERNEL = {"TERM": "xterm-color", "GIT_PAGER": "cat"}


def in_a_cell() -> bool:
    """Whether we run as `!trainmon` in a notebook, which poses as a terminal but only prints."""
    return _is_a_tty(sys.stdout) and _under_a_kernel()


def terminal_of(stream: TextIO | None) -> Terminal | None:
    """The terminal that shows this stream. None for a pipe, a file or a notebook's cell."""
    if stream is None or not _is_a_tty(stream) or _under_a_kernel():
        return None
    try:
        columns, rows = os.get_terminal_size(stream.fileno())
    except OSError:  # It has just hung up.
        return None
    return Terminal(columns or _USUAL.columns, rows or _USUAL.rows)


def can_redraw(stream: TextIO | None) -> bool:
    return terminal_of(stream) is not None and os.environ.get("TERM") != "dumb"


def _is_a_tty(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def _under_a_kernel() -> bool:
    """A terminal that is opened from Jupyter, or from a cell, sets a TERM of its own."""
    return all(os.environ.get(name) == value for name, value in _SET_BY_A_KERNEL.items())
