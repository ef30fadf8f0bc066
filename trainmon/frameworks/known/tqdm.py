"""tqdm's progress bars."""

from collections.abc import Callable

from trainmon.frameworks.counting import Numbers, Position
from trainmon.frameworks.framework import Framework
from trainmon.frameworks.pattern import Pattern


def _position(number: Numbers, wrapped: Callable[[], Position | None]) -> Position | None:
    inner, done, total = wrapped(), number("n"), number("self.total")
    if inner and (inner.loader or done is None):
        return inner._replace(length=inner.length or total)
    # `total` is the user's to give, and is often in samples or tokens.
    length = (inner and inner.length) or total
    return None if done is None else Position(done + 1, length)


FRAMEWORK = Framework(
    name="tqdm",
    phases={
        "logging": (Pattern("tqdm/", r"update|refresh|set_postfix\w*|set_description\w*|write"),)
    },
    generators={"tqdm/std.py": _position},
)
