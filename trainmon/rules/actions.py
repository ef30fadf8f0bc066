"""Makes actions of changes, in the job's own words, and puts them in order."""

from collections.abc import Iterable

from msgspec.structs import replace

from trainmon.analysis.summary import Summary
from trainmon.frameworks.catalogue import dialect_for, trainer_of
from trainmon.frameworks.dialect import Change, Dialect
from trainmon.frameworks.framework import Framework
from trainmon.origin import origin_of
from trainmon.rules.gain import MEASURING
from trainmon.schema.report import Action, Effect, Location, Speedup, Value
from trainmon.schema.setup import Option

_FAR_MORE = 2  # Times what a harmless action adds. Only then does one that changes training lead.


def framework_of(summary: Summary) -> Framework | None:
    """The one that runs the training loop."""
    return trainer_of(summary.trainer.shares) if summary.trainer else None


def dialect_of(summary: Summary) -> Dialect:
    stacks = [*(summary.trainer.shares if summary.trainer else ()), *summary.loader.workers.shares]
    dialect = dialect_for(framework_of(summary), stacks)
    return dialect(summary.setup.options, stacks, summary.gpu.computing)


def edit(
    text: str,
    location: Location | None = None,
    gain: Speedup | None = None,
    effect: Effect = "none",
    price: str | None = None,
) -> Action:
    """An action without settings. A line of an installed package is not one to edit."""
    own = location if location and origin_of(location.file) == "user" else None
    return Action(text, speedup=gain, location=own, effect=effect, price=price)


def changes_training(text: str, price: str, location: Location | None = None) -> Action:
    return edit(text, location, effect="training", price=price)


def action_of(
    summary: Summary,
    change: Change,
    gain: Speedup | None = None,
    *,
    aim: str | None = None,
    location: Location | None = None,
) -> Action:
    """Words a change. `aim` opens the sentence, and says what the change is for."""
    words = change.words or f"set {_typed(change.settings.items())}"
    words += f", if {change.condition}" if change.condition else ""
    sentence = f"{aim}: {words}." if aim else f"{words[0].upper()}{words[1:]}."
    setting, value = next(iter(change.settings.items()), (None, None))
    return Action(
        text=" ".join(filter(None, [sentence, change.also])),
        setting=setting,
        value=value,
        speedup=gain,
        settings=dict(change.settings) or None,
        location=location or line_that_builds(summary, change.call),
        effect=change.effect,
        price=change.price,
        saved_settings=dict(change.saved) if change.saved else None,
    )


def with_option(option: Option, value: int) -> Change:
    """Gives one of the program's own options a new value."""
    words = {
        "flag": f"run it with {option.name} {value}",
        "override": f"run it with {option.name}={value}",
        "variable": f"set {option.name} to {value}",
    }
    return Change({option.name: value}, words=words[option.given_as])


def line_that_builds(summary: Summary, call: str | None) -> Location | None:
    frame = summary.setup.line_that_builds(call)
    if call == "DataLoader":
        reading = next((tick.pipeline for tick in reversed(summary.ticks) if tick.pipeline), None)
        frame = reading.loader_built_at if reading else None
    return summary.code.location(frame) if frame else None


def ranked(actions: Iterable[Action]) -> list[Action]:
    """By gain, and then those whose gain is unknown.

    They come in with the least work first. One keeps its place unless another surely gains more.
    """
    actions = list(actions)
    waiting, ordered = [each for each in actions if each.speedup], []
    while waiting:
        best = max(_worth(each)[0] for each in waiting)
        ordered.append(next(each for each in waiting if MEASURING * _worth(each)[1] >= best))
        waiting.remove(ordered[-1])
    unpriced = (each for each in actions if not each.speedup)
    return ordered + sorted(unpriced, key=lambda each: each.effect == "training")


def finished(action: Action) -> Action:
    """Its text warns by itself, for whoever reads nothing else."""
    if action.effect == "training" and action.price and not action.text.endswith(action.price):
        return replace(action, text=f"{action.text} {action.price}")
    return replace(action, effect=action.effect or "none")


def _worth(action: Action) -> tuple[float, float]:
    """The bottom and the top of its gain, discounted if it changes training."""
    gain, discount = (
        action.speedup or Speedup(1, 1),
        _FAR_MORE if action.effect == "training" else 1,
    )
    return 1 + (gain.low - 1) / discount, 1 + (gain.high - 1) / discount


def _typed(settings: Iterable[tuple[str, Value]]) -> str:
    """As in Python, with double quotes."""
    *others, last = (f"{name}={value!r}".replace("'", '"') for name, value in settings)
    return f"{', '.join(others)} and {last}" if others else last
