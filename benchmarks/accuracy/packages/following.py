"""Turns the first action of a report into options for the twin, by its fields alone."""

from benchmarks.accuracy.packages.case import Options, PackageCase
from trainmon.schema.report import Action, Report

_HOLDER = "options."
"""How an action names a variable of a job, all of which keep their options in one object."""


def first_action(report: Report) -> Action | None:
    return next(iter(report.findings[0].actions), None) if report.findings else None


def changes_for(case: PackageCase, report: Report) -> Options | None:
    """None where there is no action, or one that this job cannot follow in full."""
    if not (action := first_action(report)):
        return None
    if action.settings:
        changes = {name.removeprefix(_HOLDER): value for name, value in action.settings.items()}
    elif report.verdict != case.kind:
        return None  # The case's own edits are an answer only to its own fault.
    elif action.times:
        changes = _by_a_factor(case, action.times)
    else:
        changes = case.edits.get(action.effect)
    if not changes or not changes.keys() <= case.options.keys():
        return None
    return changes | ({"threads": action.threads} if action.threads else {})


def _by_a_factor(case: PackageCase, times: int) -> Options | None:
    """Its pause so many times rarer, or so many times as many environments."""
    options = case.options
    if case.interval:
        return {case.interval: options[case.interval] * times}
    if "n_envs" in options:
        return {"n_envs": options["n_envs"] * times, "n_steps": options["n_steps"] // times}
    return None


def wording(action: Action) -> str:
    """Its text without the figures, which move with every change to the analysis."""
    return "".join(each for each in action.text if not each.isdigit())
