"""The numbers of a job's log that matter here, whatever its format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

Role = Literal["loss", "learning_rate", "validation"]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_HELD_OUT = {"val", "valid", "validation", "eval", "evaluation", "test", "dev"}
_NO_LOSS = {"scale", "weight", "coef", "best", "time"}  # As in `loss_scale`.
_MOST_STEPS = 2**53  # Even tokens are fewer, and JSON readers keep no more digits.
_MOST_LOSSES = 8  # Names. A detector logs a handful of parts, and some jobs one for each class.


class Logged(NamedTuple):
    time: float
    step: int
    value: float


@dataclass
class Log:
    losses: dict[str, list[Logged]] = field(default_factory=dict)
    learning_rates: list[Logged] = field(default_factory=list)
    validations: list[Logged] = field(default_factory=list)
    """When a result was written. Its value is not kept."""
    resolution: float = 0.0
    """Of its times, in seconds."""
    whole_since: float = 0.0
    """Before this time, a large file was only sampled."""
    _rate_name: str | None = None

    def add(self, name: str, role: Role, logged: Logged) -> None:
        if abs(logged.step) > _MOST_STEPS:
            return
        if role == "validation":
            self.validations.append(logged._replace(value=0.0))
        elif role == "learning_rate":
            self._rate_name = self._rate_name or name
            if name == self._rate_name:
                self.learning_rates.append(logged)
        elif name in self.losses or len(self.losses) < _MOST_LOSSES:
            self.losses.setdefault(name, []).append(logged)


class Training(NamedTuple):
    """The one loss that serves as the run's clock, and what goes with it."""

    name: str
    losses: list[Logged]
    log: Log
    validations: list[Logged]


def words_in(name: str) -> set[str]:
    return {word.lower() for word in _WORD.findall(name)}


def is_held_out(name: str) -> bool:
    return not _HELD_OUT.isdisjoint(words_in(name))


@lru_cache(maxsize=4096)
def role_of(name: str) -> Role | None:
    words = words_in(name)
    if is_held_out(name):
        return None if "best" in words else "validation"
    if "lr" in words or {"learning", "rate"} <= words:
        return "learning_rate"
    return "loss" if words & {"loss", "losses"} and not words & _NO_LOSS else None


def training_in(logs: Sequence[Log]) -> Training | None:
    """The loss that is logged most often. A process may still hold the logs of earlier runs."""
    found = [(name, losses, log) for log in logs for name, losses in log.losses.items()]
    if not found:
        return None
    latest_began = max((losses for _, losses, _ in found), key=lambda each: each[-1].time)[0].time

    def weight(candidate: tuple[str, list[Logged], Log]) -> tuple[int, bool, int]:
        name, losses, _ = candidate
        # A step's losses are written one after another, so that the counts may differ by one.
        count = sum(each.time >= latest_began - 1 for each in losses)
        return count.bit_length(), "total" in name.lower(), -len(name)

    name, losses, log = max(found, key=weight)
    since = max(losses[0].time, log.whole_since)
    validations = sorted(each for one in logs for each in one.validations if each.time > since)
    return Training(name, losses, log, validations)
