"""The options that say how the screen looks."""

import functools
import locale
import os
from collections.abc import Callable
from typing import Any

import click

from trainmon.schema.look import Look, ThemeName

_OPTIONS = (
    click.option(
        "--theme",
        type=click.Choice(("dark", "light")),
        envvar="TRAINMON_THEME",
        help="Default: $TRAINMON_THEME, or else by $COLORFGBG, or dark.",
    ),
    click.option("--ascii", is_flag=True, help="Draw with ASCII characters only."),
    click.option("--no-mouse", is_flag=True, help="Leave the mouse to the terminal."),
)
_LIGHT_BACKGROUNDS = ("7", "15")


def look_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as `look`."""

    @functools.wraps(command)
    def with_a_look(
        *given: Any, theme: ThemeName | None, ascii: bool, no_mouse: bool, **rest: Any
    ) -> None:
        light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in _LIGHT_BACKGROUNDS
        unicode = locale.getpreferredencoding(False).lower().replace("-", "") == "utf8"
        look = Look(theme or ("light" if light else "dark"), ascii or not unicode, not no_mouse)
        command(*given, look=look, **rest)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), with_a_look)
