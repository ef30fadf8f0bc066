"""The scores as Markdown. Misses are in bold."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from benchmarks.accuracy.score import Mark, Score, rms

MOST_PHASE_ERROR = 3.0
_TITLES = {
    ("cpu", False): "On the CPU",
    ("cpu", True): "Several ranks, on the CPU",
    ("cuda", False): "On a real GPU",
    ("cuda", True): "Several ranks, on real GPUs",
    ("simulated", False): "On a simulated GPU",
    ("simulated", True): "Several ranks, on simulated GPUs",
}


def tables(scores: list[Score]) -> Iterator[str]:
    """Each kind of device is scored apart, so that no simulated result passes for a real one."""
    for group, title in _TITLES.items():
        if chosen := [
            each for each in scores if (each.truth.device, each.truth.ranks > 1) == group
        ]:
            yield f"### {title}\n\n{_summary_table(chosen)}\n\n{_case_table(chosen)}"


def _summary_table(scores: list[Score]) -> str:
    healthy = [score for score in scores if not score.truth.faults]
    alarms = sum(len(score.found_kinds) for score in healthy)
    doubted = sum(not s.found_kinds and s.report.verdict != "healthy" for s in healthy)
    on_healthy = f"{alarms} in {len(healthy)} jobs; {doubted} more not called healthy"
    beyond = sum(
        kind not in s.planted_kinds for s in scores if s.truth.faults for kind in s.found_kinds
    )
    rows = [
        ("First finding is the planted cause", "95%", tally((s.cause for s in scores), 0.95)),
        ("Its line is the planted line", "90%", tally((s.line for s in scores), 0.9)),
        ("Findings on healthy jobs", "0", bold(on_healthy, alarms > 0)),
        ("Step rate within 5%", "all", tally((s.rate for s in scores), 1)),
        ("Phase shares", "3 points RMS", _phase_error(scores)),
        ("Gain in a range at most 2x wide", "80%", tally((s.gain for s in scores), 0.8)),
        ("Two faults, both in order", "", tally(s.both_faults for s in scores)),
        ("Findings on faulty jobs that were not planted", "", str(beyond)),
    ]
    if scores[0].truth.ranks > 1:
        rows.insert(1, ("It names the planted rank, or none", "", tally(s.rank for s in scores)))
    for setting in scores[0].settings:
        rows.append((f"{setting} read", "", tally(s.settings[setting] for s in scores)))
    return table(("Measure", "Target", "Result"), rows)


def _case_table(scores: list[Score]) -> str:
    header = (
        "Case",
        "Found",
        "Line",
        "Steps/s (error)",
        "Phase RMS",
        "Gain (predicted)",
        "Batch, workers, epoch",
    )
    return table(header, map(_case_row, scores))


def _case_row(score: Score) -> tuple[str, ...]:
    found = ", ".join(score.found_kinds) or score.report.verdict
    as_planted = found == (", ".join(score.planted_kinds) or "healthy")
    return (
        score.truth.name,
        bold(found, not as_planted),
        _word(score.line),
        _rate_cell(score),
        _phase_cell(score),
        _gain_cell(score),
        ", ".join(map(_word, score.settings.values())),
    )


def _rate_cell(score: Score) -> str:
    if score.truth.hangs:
        claimed = score.report.steps.per_second if score.report.steps else 0
        return f"**0 (read {claimed:.3g})**" if claimed else "0"
    error = "null" if score.rate_error is None else f"{score.rate_error:+.1%}"
    return bold(f"{score.truth.steps_per_second:.3g} ({error})", score.rate != "right")


def _phase_cell(score: Score) -> str:
    if not score.phase_errors:
        return _word("null" if score.has_timed_phases else None)
    error = rms(score.phase_errors)
    return bold(f"{error:.1f}", error > MOST_PHASE_ERROR)


def _gain_cell(score: Score) -> str:
    if score.truth.gain is None:
        return "-"
    if score.gain is None:
        return f"{score.truth.gain:.2f}"
    speedup = score.first and score.first.speedup
    predicted = f"{speedup.low:.3g} to {speedup.high:.3g}" if speedup else "null"
    return bold(f"{score.truth.gain:.2f} ({predicted})", score.gain != "right")


def _phase_error(scores: list[Score]) -> str:
    running = [score.phase_errors for score in scores if score.has_timed_phases]
    read = [errors for errors in running if errors]
    if not read:
        return "-"
    overall, null = rms([error for errors in read for error in errors]), len(running) - len(read)
    text = f"{overall:.1f} over {len(read)} jobs; worst {max(map(rms, read)):.1f}, {null} null"
    return bold(text, overall > MOST_PHASE_ERROR or null > 0)


def tally(marks: Iterable[Mark | None], target: float = 0.0) -> str:
    count = Counter(filter(None, marks))
    if not count:
        return "-"
    share = count["right"] / count.total()
    text = f"{share:.0%}: {count['right']} of {count.total()}"
    return bold(f"{text}; {count['wrong']} wrong, {count['null']} null", share < target)


def _word(mark: Mark | None) -> str:
    return {None: "-", "right": "ok"}.get(mark, f"**{mark}**")


def bold(text: str, missed: bool) -> str:
    return f"**{text}**" if missed else text


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
