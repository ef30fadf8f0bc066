"""Where the screen stands in a recording, and what it may ask for."""

from typing import Literal, NamedTuple

Move = Literal[
    "pause",
    "back",
    "forward",
    "far_back",
    "far_forward",
    "start",
    "end",
    "previous_stall",
    "next_stall",
    "slower",
    "faster",
]


class Playback(NamedTuple):
    state: Literal["playing", "paused", "end"]
    position: float
    length: float
    speed: float
    notice: str | None
    label: str | None = None
    """Says what is played, where the user did not choose the file."""
