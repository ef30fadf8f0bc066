"""How the user wants the screen to look."""

from typing import Literal, NamedTuple

ThemeName = Literal["dark", "light"]


class Look(NamedTuple):
    theme: ThemeName = "dark"
    ascii: bool = False
    mouse: bool = True
    goes_back: bool = False
    """Escape leaves a job's screen for the table of all jobs."""
