"""The scheduler will end the job before the run is done."""

import math

from trainmon.analysis.outlook import run_seconds_left
from trainmon.analysis.saves import Saves, saves_of
from trainmon.analysis.summary import Summary
from trainmon.analysis.time_needed import ERROR, at_least
from trainmon.frameworks.dialect import Change
from trainmon.rules.actions import action_of, edit
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.schema.report import Action
from trainmon.units import timespan

_TOO_CLOSE = 60.0  # Seconds. Slurm looks at limits only every 30 s, and a job takes time to exit.
_BY_THE_VARIABLE = (
    "The limit is from the job's SLURM_JOB_END_TIME. Slurm itself did not answer, so a later "
    "change to it would not show."
)


def judge(summary: Summary) -> Claim | None:
    allowed = _allowed(summary)
    if allowed is None or not (needed := _needed_beyond(summary, allowed)):
        return None
    saves, allowance = saves_of(summary), summary.host.allowance
    evidence = [f"At this pace it is {timespan(needed - allowed)} short."]
    if saves.last_ago is not None:
        evidence.append(f"The latest checkpoint is {timespan(saves.last_ago)} old.")
    if not allowance.confirmed:
        evidence.append(_BY_THE_VARIABLE)
    if summary.setup.counts_validations:
        evidence.append("Early stopping may end the run sooner.")
    return Claim(
        kind="time_limit",
        summary=f"Slurm ends the job in {timespan(allowed)}, but the run needs "
        f"{timespan(needed)} more. {_checkpoint(saves, allowed)}",
        evidence=evidence,
        advice=_advice(summary, saves, needed, allowed),
        fails_in=allowed,
    )


def notes(summary: Summary) -> list[str]:
    """A finish that is too close to call."""
    allowed = _allowed(summary)
    left = None if allowed is None else run_seconds_left(summary)
    if allowed is None or left is None or _needed_beyond(summary, allowed):
        return []
    if (1 + ERROR) * left < allowed:
        return []
    return [
        f"The run needs about {timespan(left)} more, and Slurm allows {timespan(allowed)}. "
        "The estimate is too rough to say which ends first."
    ]


def _allowed(summary: Summary) -> float | None:
    """A job that has ended, or has left its training loop, needs no more time to train."""
    is_over = summary.ticks[-1].ended or summary.with_teardown is not None
    return None if is_over else summary.host.seconds_allowed


def _needed_beyond(summary: Summary, allowed: float) -> float | None:
    """The time that the run needs, if that is surely more than it has, or was and still seems."""
    needed = run_seconds_left(summary)
    if needed is None or needed <= allowed:
        return None
    if "time_limit" in summary.past.shown:
        return needed
    return needed if at_least(summary, needed) > allowed + _TOO_CLOSE else None


def _saves_in_time(saves: Saves, allowed: float) -> bool:
    return saves.next_in is not None and (1 + ERROR) * saves.next_in + saves.length < allowed


def _checkpoint(saves: Saves, allowed: float) -> str:
    if saves.next_in is None:
        return "It is not known whether a checkpoint comes before the limit."
    due = timespan(saves.next_in)
    if _saves_in_time(saves, allowed):
        lost = f", and up to {timespan(saves.period)} of work is lost" if saves.period else ""
        return f"A checkpoint comes before the limit, in {due}{lost}."
    if (1 - ERROR) * saves.next_in > allowed:
        return f"No checkpoint comes before the limit: the next is due in {due}."
    return f"The next checkpoint is due in {due}, which may be too late."


def _advice(summary: Summary, saves: Saves, needed: float, allowed: float) -> list[Action]:
    job = summary.host.allowance.slurm_job
    minutes = math.ceil(((1 + ERROR) * needed - allowed) / 60)
    longer = Change(
        {"TimeLimit": f"+{minutes}"},
        words=f"ask an administrator to run `scontrol update JobId={job} TimeLimit=+{minutes}`",
    )
    advice = [action_of(summary, longer)]
    if saves.last_ago is not None or _saves_in_time(saves, allowed):
        follow_up = Change(
            {"--dependency": f"afterany:{job}"},
            words=f"queue the rest of the run with `sbatch --dependency=afterany:{job}`",
            condition="the script resumes from its latest checkpoint",
            also="One that starts afresh may overwrite that checkpoint.",
        )
        advice.append(action_of(summary, follow_up))
    if not _saves_in_time(saves, allowed):
        advice.append(edit("For the next run, ask for more with --time, or save more often."))
    return advice


RULE = Rule(title="The time limit comes first", judge=judge, notes=notes)
