"""What both screens share: the terminal, the themes, NO_COLOR and --ascii."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeVar, get_args

from rich.cells import cell_len
from rich.segment import Segment
from textual.app import App
from textual.color import Color
from textual.filter import LineFilter, NoColor
from textual.screen import Screen
from textual.theme import Theme

from trainmon.render.colours import palette
from trainmon.schema.look import Look, ThemeName
from trainmon.tui.driver import TerminalDriver

T = TypeVar("T")

_PLAIN = dict(
    zip(
        "╭╮╰╯┬┴├┤┼─━│┊▌▏▁▂▃▄▅▆▇█■→←↑↓▲▼▶·…°",
        "+++++++|+-=||||..::||###><^v^v>-~ ",
        strict=True,
    )
)
_BY_DOTS = " ..:::###"


class Ascii(LineFilter):
    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            each if each.text.isascii() else each._replace(text="".join(map(_plain, each.text)))
            for each in segments
        ]


@lru_cache(maxsize=1024)
def _plain(char: str) -> str:
    if "\u2800" <= char <= "\u28ff":
        return _BY_DOTS[(ord(char) - 0x2800).bit_count()]
    return char if char.isascii() else _PLAIN.get(char, "?" * cell_len(char))


class _Screen(Screen[None], inherit_bindings=False):
    """Textual's own takes Tab and Ctrl-C for itself."""


class ThemedApp(App[T]):
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, look: Look) -> None:
        # Textual's own answer to NO_COLOR is to paint in greys.
        self._plainer: list[LineFilter] = [Ascii()] * look.ascii
        super().__init__(driver_class=TerminalDriver)
        self._plainer += [NoColor()] * self.no_color
        self.animation_level = "none"
        for name in get_args(ThemeName):
            self.register_theme(_theme(name))
        self.theme = look.theme

    def run_until(self, leave: threading.Event, mouse: bool) -> T | None:
        """Ends also when `leave` is set, by any thread and even before the screen is up."""

        async def await_leave(_pilot: object) -> None:
            threading.Thread(target=exit_once_set, daemon=True).start()

        def exit_once_set() -> None:
            leave.wait()
            self.call_later(self.exit)

        try:
            return self.run(mouse=mouse, auto_pilot=await_leave)
        finally:
            leave.set()  # That thread would keep this screen in memory.

    def action_switch_theme(self) -> None:
        self.theme = "light" if self.theme == "dark" else "dark"

    def get_default_screen(self) -> Screen[None]:
        return _Screen(id="_default")

    def get_theme_variable_defaults(self) -> dict[str, str]:
        return palette("dark")

    def get_line_filters(self) -> Sequence[LineFilter]:
        return self._plainer


def _theme(name: ThemeName) -> Theme:
    colours = palette(name)
    return Theme(
        name,
        primary=colours["cpu"],
        foreground=colours["ink"],
        background=colours["page"],
        surface=colours["raised"],
        panel=colours["raised"],
        dark=name == "dark",
        variables=colours,
    )
