"""What changed between two reports."""

import math

from trainmon.replay.inside import module_changes, setting_changes, stage_changes
from trainmon.replay.rows import row_changes
from trainmon.schema.comparison import (
    Change,
    Comparison,
    PhaseChange,
    Rate,
    Side,
    in_samples,
    in_steps,
)
from trainmon.schema.report import Finding, Kind, Phase, Report
from trainmon.units import percent, rounded


def compare(before: Report, after: Report, names: tuple[str, str]) -> Comparison:
    change = _change(in_steps(before.steps), in_steps(after.steps))
    of_samples = _change(in_samples(before.steps), in_samples(after.steps))
    earlier, later = ({each.kind: each for each in r.findings} for r in (before, after))
    return Comparison(
        summary=_sentence(of_samples, "samples") if of_samples else _sentence(change, "steps"),
        before=_side(before, names[0]),
        after=_side(after, names[1]),
        change=change,
        change_in_samples=of_samples,
        phases=_phases(before, after),
        breakdown=row_changes(before, after),
        stages=stage_changes(before, after),
        modules=module_changes(before, after),
        settings=setting_changes(before, after),
        gone=_without(earlier, later),
        new=_without(later, earlier),
        kept=[finding for kind, finding in later.items() if kind in earlier],
        notes=_notes(before, after),
    )


def is_slower(comparison: Comparison, by: float) -> bool | None:
    """By more than that share of its work, and surely slower at all. None without rates."""
    if (change := comparison.change_in_samples or comparison.change) is None:
        return None
    surely = change.margin is None or (change.high is not None and change.high < 1)
    return change.ratio < 1 - by and surely


def _side(report: Report, name: str) -> Side:
    return Side(name, report.verdict, report.steps, report.window.seconds)


def _without(findings: dict[Kind, Finding], others: dict[Kind, Finding]) -> list[Finding]:
    return [finding for kind, finding in findings.items() if kind not in others]


def _change(old: Rate | None, new: Rate | None) -> Change | None:
    if old is None or new is None or old.value <= 0:
        return None
    ratio, difference = new.value / old.value, new.value - old.value
    if old.margin is None or new.margin is None:
        return Change(round(difference, 3), None, round(ratio, 3), None, None)
    margin, spread = math.hypot(old.margin, new.margin), old.margin / old.value
    # Fieller's interval, which rules out a ratio of 1 just when the difference is clear.
    own = new.margin / old.value
    root = math.sqrt(max(0.0, (ratio * spread) ** 2 + own**2 * (1 - spread**2)))
    low = (ratio**2 - own**2) / (ratio + root) if ratio > own else 0.0
    high = round((ratio + root) / (1 - spread**2), 3) if spread < 1 else None
    return Change(round(difference, 3), round(margin, 3), round(ratio, 3), round(low, 3), high)


def _sentence(change: Change | None, unit: str) -> str:
    if change is None:
        return "The speeds cannot be compared, because a step rate is not known."
    faster = change.ratio >= 1
    size = f"{percent(abs(change.ratio - 1))} {'more' if faster else 'fewer'} {unit} a second"
    if change.ratio >= 2:
        size = f"{change.ratio:.1f} times as many {unit} a second"
    if change.low is None:
        return f"After has {size}, but how sure that is cannot be told."
    high = math.inf if change.high is None else change.high
    bounds = f"{change.low:.2f}x " + ("or more" if math.isinf(high) else f"to {high:.2f}x")
    if change.low <= 1 <= high:
        return f"No clear change in speed: {bounds}."
    return f"After is {'faster' if faster else 'slower'}, with {size} ({bounds})."


def _phases(before: Report, after: Report) -> list[PhaseChange]:
    def milliseconds(report: Report, phase: Phase) -> float | None:
        if not (report.phases and report.steps and report.steps.per_second):
            return None
        return rounded(1000 * report.phases.get(phase, 0.0) / report.steps.per_second)

    phases = (before.phases or {}) | (after.phases or {})
    rows = (PhaseChange(p, milliseconds(before, p), milliseconds(after, p)) for p in phases)
    known = [row for row in rows if (row.before_ms, row.after_ms) != (None, None)]
    return sorted(known, key=lambda row: -max(row.before_ms or 0.0, row.after_ms or 0.0))


def _notes(before: Report, after: Report) -> list[str]:
    notes = []
    sizes = [report.loader and report.loader.batch_size for report in (before, after)]
    if all(sizes) and sizes[0] != sizes[1]:
        notes.append(
            f"The batch size went from {sizes[0]} to {sizes[1]}, so the steps are not alike."
        )
    if before.job.host != after.job.host:
        notes.append(f"The runs were on different hosts: {before.job.host} and {after.job.host}.")
    for name, report in (("Before", before), ("After", after)):
        if report.verdict in ("unknown", "starting"):
            notes.append(f"{name} has no verdict, so its lack of findings shows nothing.")
        if (steps := report.steps) and steps.margin is None and steps.source != "cycles":
            notes.append(
                f"{name} has no margin: it is too short or unsteady, or a long pause came only "
                "once. Record it for longer."
            )
        notes += [f"{name}: {note}" for note in report.damage or ()]
    return notes
