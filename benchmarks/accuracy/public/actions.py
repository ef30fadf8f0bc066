"""Holds each first action's range against what its twin gained. Misses are in bold."""

from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks.accuracy.packages.following import first_action, wording
from benchmarks.accuracy.packages.score import is_kept
from benchmarks.accuracy.public import storage
from benchmarks.accuracy.public.following import Plan, plan_for
from benchmarks.accuracy.public.run import Run
from benchmarks.accuracy.public.score import PublicScore
from benchmarks.accuracy.score import Mark, mark
from benchmarks.accuracy.tables import bold, table, tally
from trainmon.schema.report import Action

_TARGET = 0.85
_HEADER = ("Run", "Found", "First action", "Predicted", "Gain", "How")


@dataclass(frozen=True)
class ActionScore:
    run: Run
    kind: str
    action: Action
    """Today's first."""
    saved: storage.Followed | None

    @property
    def plan(self) -> Plan | None:
        return plan_for(self.run, self.kind, self.action)

    @property
    def followed(self) -> bool:
        """Whether the twin that was timed did what today's action says."""
        saved, plan = self.saved, self.plan
        if not (saved and plan) or plan != plan_for(self.run, saved.kind, saved.action):
            return False
        return plan.twin.by != "edit" or wording(saved.action) == wording(self.action)

    @property
    def gain(self) -> Mark:
        if not (self.followed and self.action.speedup):
            return "null"
        return mark(is_kept(self.action.speedup, self.saved.gain))


def action_scores(scores: Iterable[PublicScore]) -> list[ActionScore]:
    """Of the runs whose report has an action."""
    saved = storage.load_followed()
    return [
        ActionScore(each.run, each.report.findings[0].kind, action, saved.get(each.run.name))
        for each in scores
        if (action := first_action(each.report))
    ]


def results(scores: list[ActionScore]) -> str:
    if not any(score.saved for score in scores):
        return ""
    everything = tally((score.gain for score in scores), _TARGET)
    rows = [
        ("Gain in a range at most 1.5x wide", f"{_TARGET:.0%}", everything),
        ("Actions with settings", "", tally(s.gain for s in scores if s.action.settings)),
        ("Actions that took an edit", "", tally(s.gain for s in scores if not s.action.settings)),
    ]
    summary = table(("Measure", "Target", "Result"), rows)
    runs = table(_HEADER, map(action_row, scores))
    return f"### First actions on public programs\n\n{summary}\n\n{runs}"


def action_row(score: ActionScore) -> tuple[str, ...]:
    promised = score.action.speedup
    if score.followed:
        gain, how = f"{score.saved.gain:.2f}", score.saved.how
    else:
        gain, how = "not followed", "-"
    return (
        score.run.name,
        score.kind,
        _action_cell(score),
        f"{promised.low:.3g} to {promised.high:.3g}" if promised else "null",
        bold(gain, score.gain != "right"),
        how,
    )


def _action_cell(score: ActionScore) -> str:
    action, plan = score.action, score.plan
    if action.settings:
        return ", ".join(f"`{name}={value}`" for name, value in action.settings.items())
    if plan is None:
        return "An edit that no twin has."
    return plan.twin.does + (f" `times={action.times}`" if action.times else "")
