"""The ways in which a framework can say how its models and its loading are to be read."""

from typing import NamedTuple

from trainmon.frameworks.dialect import Change
from trainmon.frameworks.pattern import Pattern


class LoadingFrames(NamedTuple):
    """Its part of the tables in `stages`."""

    starts: tuple[Pattern, ...] = ()
    awaits: tuple[Pattern, ...] = ()
    decodes: tuple[Pattern, ...] = ()
    passes_on: tuple[Pattern, ...] = ()
    original_size: tuple[str, str] | None = None
    """The variables with a file's width and height, where it resizes right after decoding."""


class LayerLists(NamedTuple):
    """The attributes of a module that lists its own children and weights, unknown to torch."""

    children: str
    weights: tuple[str, ...]
    name: str
    """Of a child."""
    tensor: str
    """Of a weight."""
    hidden: str
    """A child that only runs the others."""


class AttentionChoice(NamedTuple):
    """Where a module says which implementation of attention it uses."""

    config: str
    """The module's attribute."""
    chosen: str
    """The config's."""
    supports_sdpa: str
    """A flag of the module's class."""
    beyond_sdpa: tuple[str, ...]
    """The config's attributes that, if they are set, ask for something that SDPA leaves out."""
    to_sdpa: Change
