"""Chooses the twin for an action and what to give it, by the action's fields alone."""

from dataclasses import dataclass

from benchmarks.accuracy.public.run import Run, Twin, each_line
from benchmarks.accuracy.public.score import line_at
from trainmon.schema.report import Action


@dataclass(frozen=True)
class Plan:
    twin: Twin
    flags: list[str]
    """To append to the command line."""
    changes: dict[str, object]
    """For followed/. Without any, the program runs as it is."""
    period: int | None
    """The calls of backward from one pause to the next, where that is made rarer."""


def plan_for(run: Run, kind: str, action: Action) -> Plan | None:
    """None if the run has no twin for it. `kind` is that of the action's finding."""
    line = line_at(run, action.location)
    twins = (each for each in _twins(run, kind) if _fits(each, kind, action, line))
    if (twin := next(twins, None)) is None:
        return None
    flags, settings = [], {}
    for name, value in (action.settings or {}).items():
        if name.startswith("--"):
            flags += [name, str(value)]
        else:
            settings[name] = value
    given = {
        "settings": settings,
        # Settings hold the factor already.
        "times": None if action.settings else action.times,
        "threads": action.threads,
        "edit": None if flags else twin.edit,
    }
    changes = {name: value for name, value in given.items() if value}
    if settings and twin.by == "settings":
        changes["line"] = line
    return Plan(twin, flags, changes, _period(twin, action))


def _twins(run: Run, kind: str) -> list[Twin]:
    """Every program takes its own flags, and the arguments of its loaders and optimizers."""
    usual = Twin(kinds=[kind], by="settings", does="Takes the settings.", cycle=run.cycle)
    return [*run.twins, usual]


def _fits(twin: Twin, kind: str, action: Action, line: str | None) -> bool:
    by = "times" if action.times else "settings" if action.settings else "edit"
    return (
        kind in twin.kinds
        and by == twin.by
        and twin.settings in (None, action.settings)
        and twin.times in (None, action.times)
        and twin.effect in (None, action.effect)
        and (not twin.lines or (line in each_line(twin.lines) if line else twin.or_no_line))
        and not (twin.is_fixed and action.threads)
        # Only a twin that knows the unit can tell the period from a setting.
        and not (action.times and action.settings and not twin.interval)
    )


def _period(twin: Twin, action: Action) -> int | None:
    """From the value that the twin is given, which a misread interval sets apart from `times`."""
    if not twin.pause_every:
        return None
    if not action.settings:
        return twin.pause_every * action.times
    return twin.pause_every * next(iter(action.settings.values())) // twin.interval
