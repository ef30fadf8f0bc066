"""The scores of the installed packages as Markdown. Misses are in bold."""

from pathlib import PurePosixPath

from benchmarks.accuracy.packages.score import PackageScore
from benchmarks.accuracy.tables import bold, table, tally

_SMALL_COST = 0.25
_HEADER = ("Case", "Cost", "Found", "Line", "Steps/s (error)", "Twin", "Gain (predicted)")


def results(scores: list[PackageScore]) -> str:
    if not scores:
        return ""
    cases = table(_HEADER, map(case_row, scores))
    return f"### Installed packages\n\n{_summary_table(scores)}\n\n{cases}"


def _summary_table(scores: list[PackageScore]) -> str:
    faulty = [score for score in scores if score.case.kind]
    alarms = sum(score.false_alarm for score in scores)
    overlooked = sum(score.wrongly_healthy for score in scores)
    small = sum(score.truth.cost < _SMALL_COST for score in faulty)
    right = sum(score.right for score in scores)
    share = right / len(scores)
    rows = [
        ("Runs that are right", "90%", bold(f"{share:.0%}: {right} of {len(scores)}", share < 0.9)),
        ("False alarms", "0", bold(f"{alarms} in {len(scores) - len(faulty)} jobs", alarms > 0)),
        ("`healthy` where a fix gains 1.5 times", "0", bold(str(overlooked), overlooked > 0)),
        ("Gain in a range at most 1.5x wide", "85%", tally((s.gain for s in faulty), 0.85)),
        ("First finding is the planted cause", "", tally(s.cause for s in faulty)),
        ("Its line is one that counts", "", tally(s.line for s in faulty)),
        ("Step rate within 5%", "", tally(s.rate for s in scores)),
        ("Faults that cost under 25%", "a third", f"{small} of {len(faulty)}"),
    ]
    return table(("Measure", "Target", "Result"), rows)


def case_row(score: PackageScore) -> tuple[str, ...]:
    truth, place = score.truth, score.location
    line = f"{PurePosixPath(place.file).name}:{place.line}" if place else "null"
    error = "null" if score.rate_error is None else f"{score.rate_error:+.1%}"
    return (
        score.case.name,
        "-" if truth.cost is None else f"{truth.cost:.0%}",
        bold(score.report.verdict, score.cause != "right"),
        bold(line, score.line != "right") if score.line else "-",
        bold(f"{truth.steps_per_second:.3g} ({error})", score.rate != "right"),
        *_twin_cells(score),
    )


def _twin_cells(score: PackageScore) -> tuple[str, str]:
    if not (twin := score.truth.twin):
        return "-", "-"
    if not score.followed:
        predicted = "another action" if twin.action else "no action followed"
    else:
        promised = score.promised
        predicted = f"{promised.low:.3g} to {promised.high:.3g}" if promised else "null"
    changes = ", ".join(f"`{name}={value}`" for name, value in twin.changes.items())
    return changes, bold(f"{twin.gain:.2f} ({predicted})", score.gain != "right")
