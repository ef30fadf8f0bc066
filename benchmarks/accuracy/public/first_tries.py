"""Keeps and tabulates trainmon's one try on each program of a round.

A replay follows today's rules, which were mended on these programs. So each try is saved once.
"""

from itertools import groupby

from benchmarks.accuracy.public import storage
from benchmarks.accuracy.public.actions import action_scores
from benchmarks.accuracy.public.run import Run, all_runs
from benchmarks.accuracy.public.score import PublicScore
from benchmarks.accuracy.public.storage import FirstTry
from benchmarks.accuracy.running import JobFailed
from benchmarks.accuracy.tables import bold, table

_HEADER = ("Round", "Run", "Truth", "Twin's gain", "Found", "Line", "Rate", "Action's gain")


def first_try(score: PublicScore) -> FirstTry:
    """Only a faulty run whose cause, line and rate are right needs its action followed."""
    action = next(iter(action_scores([score])), None)
    gain = action.saved.gain if action and action.followed else None
    if score.health == "faulty" and score.right and action and action.plan and gain is None:
        raise JobFailed("Follow its first action first.")
    gains = gain is not None and gain >= storage.HEALTHY_BELOW
    return FirstTry(
        health=score.health,
        verdict=score.report.verdict,
        cause=score.cause,
        line=score.line,
        rate=score.rate,
        action_gain=gain,
        right=score.right and (gains or score.health != "faulty"),
    )


def results() -> str:
    saved, gains = storage.load_first_tries(), storage.load_gains()
    runs = sorted((run for run in all_runs() if run.name in saved), key=lambda run: run.round)
    if not runs:
        return ""
    rounds = [
        _totals(str(number), [saved[run.name] for run in group])
        for number, group in groupby(runs, key=lambda run: run.round)
    ]
    rounds.append(_totals("All", [saved[run.name] for run in runs]))
    header = ("Round", "Right", "Faulty", "Healthy", "In between", "`healthy` on a faulty run")
    rows = [_row(run, saved[run.name], gains[run.name].gain) for run in runs]
    return f"### First tries\n\n{table(header, rounds)}\n\n{table(_HEADER, rows)}"


def _totals(name: str, tries: list[FirstTry]) -> tuple[str, ...]:
    faulty, healthy, between = (
        [each for each in tries if each.health == health]
        for health in ("faulty", "healthy", "between")
    )
    overlooked = sum(each.verdict == "healthy" for each in faulty)
    return name, *map(_right, (tries, faulty, healthy, between)), str(overlooked)


def _right(tries: list[FirstTry]) -> str:
    return f"{sum(each.right for each in tries)} of {len(tries)}"


def _row(run: Run, tried: FirstTry, gain: float) -> tuple[str, ...]:
    followed = "-" if tried.action_gain is None else f"{tried.action_gain:.2f}"
    only_the_action = not tried.right and {tried.cause, tried.line, tried.rate} == {"right"}
    return (
        str(run.round),
        run.name,
        tried.health,
        f"{gain:.2f}",
        bold(tried.verdict, tried.cause != "right"),
        bold(tried.line or "-", tried.line not in ("right", None)),
        bold(tried.rate, tried.rate != "right"),
        bold(followed, only_the_action),
    )
