"""The scores of the public programs as Markdown. Misses are in bold."""

from pathlib import PurePosixPath

from benchmarks.accuracy.public.score import PublicScore
from benchmarks.accuracy.score import mark, rms
from benchmarks.accuracy.tables import MOST_PHASE_ERROR, bold, table, tally

_SMALL_GAIN = 1 / (1 - 0.4)
"""What is gained by removing a loss of 40%."""
_HEADER = ("Run", "Truth", "Gain", "Found", "Line", "Backwards/s (error)")


def results(scores: list[PublicScore]) -> str:
    if not scores:
        return ""
    runs = table(_HEADER, map(run_row, scores))
    return f"### Public programs\n\n{_summary_table(scores)}\n\n{runs}"


def _summary_table(scores: list[PublicScore]) -> str:
    faulty = [score for score in scores if score.health == "faulty"]
    healthy = [score for score in scores if score.health == "healthy"]
    between = [score for score in scores if score.health == "between"]
    seen = [score for score in faulty if score.within_watch]
    alarms = sum(score.false_alarm for score in healthy)
    overlooked = sum(score.wrongly_healthy for score in seen)
    small = sum(score.measured.gain < _SMALL_GAIN for score in faulty)
    rows = [
        ("Faulty runs with cause, line and rate right", "90%", _right(seen, 0.9)),
        ("`healthy` on a faulty run", "0", bold(f"{overlooked} of {len(seen)}", overlooked > 0)),
        ("False alarms", "0", bold(f"{alarms} in {len(healthy)} healthy runs", alarms > 0)),
        ("Shares of the rows", "3 points RMS", _row_error(scores)),
        ("Cause of a faulty run", "", tally(score.cause for score in seen)),
        ("Its line is one that counts", "", tally(score.line for score in seen)),
        ("Step rate within 5%", "", tally(score.rate for score in scores)),
        ("Healthy runs that are right", "", _right(healthy)),
        ("Runs in between that are right", "", _right(between)),
        ("Faulty runs whose loss fell within the watch", "", f"{len(seen)} of {len(faulty)}"),
        ("Faulty runs that lose under 40%", "half", f"{small} of {len(faulty)}"),
    ]
    return table(("Measure", "Target", "Result"), rows)


def _right(scores: list[PublicScore], target: float = 0.0) -> str:
    return tally((mark(score.right) for score in scores), target)


def _row_error(scores: list[PublicScore]) -> str:
    errors = [error for score in scores for error in score.row_errors]
    if not errors:
        return "-"
    return bold(f"{rms(errors):.1f} over {len(errors)} rows", rms(errors) > MOST_PHASE_ERROR)


def run_row(score: PublicScore) -> tuple[str, ...]:
    remarks = [score.run.look_alike, None if score.within_watch else "not within the watch"]
    error = "null" if score.rate_error is None else f"{score.rate_error:+.1%}"
    return (
        score.run.name,
        ", ".join(filter(None, [score.health, *remarks])),
        f"{score.measured.gain:.2f}",
        bold(score.report.verdict, score.cause != "right"),
        bold(_line_cell(score), score.line != "right") if score.line else "-",
        bold(f"{score.truth.backwards_per_second:.3g} ({error})", score.rate != "right"),
    )


def _line_cell(score: PublicScore) -> str:
    if score.health == "between":
        return "shown" if score.line == "right" else "not shown"
    return PurePosixPath(score.blamed_line or "null").name
