"""This group's scores as Markdown. Misses are in bold."""

from pathlib import PurePosixPath

from benchmarks.accuracy.cards.score import CardScore
from benchmarks.accuracy.tables import bold, table, tally

_HEADER = ("Run", "Card", "Found", "Line", "Backwards/s (error)", "GPU idle (read)")


def results(scores: list[CardScore]) -> str:
    rows = [
        ("The driver and the timers support the verdict", tally(s.supported for s in scores)),
        ("Step rate within 5%", tally(score.rate for score in scores)),
        ("GPU idle within 3 points", tally(score.idle for score in scores)),
    ]
    summary, runs = table(("Measure", "Result"), rows), table(_HEADER, map(run_row, scores))
    return f"### Real programs on a simulated GPU\n\n{summary}\n\n{runs}"


def run_row(score: CardScore) -> tuple[str, ...]:
    error = "null" if score.rate_error is None else f"{score.rate_error:+.1%}"
    read = "null" if score.read_idle is None else f"{score.read_idle:.0%}"
    return (
        score.run.name,
        score.run.card,
        bold(score.report.verdict, score.supported != "right"),
        PurePosixPath(score.line or "-").name,
        bold(f"{score.truth.backwards_per_second:.3g} ({error})", score.rate != "right"),
        bold(f"{score.truth.gpu_idle:.0%} ({read})", score.idle != "right"),
    )
