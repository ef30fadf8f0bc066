"""Open files, /dev/shm or the disk that the job saves to will run out."""

from dataclasses import replace

from trainmon.analysis.summary import Summary
from trainmon.rules import disk_space, open_files, shared_memory
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim

_JUDGES = (open_files.judge, shared_memory.judge, disk_space.judge)


def judge(summary: Summary) -> Claim | None:
    """The one that runs out first leads, and the others follow in its evidence and advice."""
    claims = [claim for each in _JUDGES if (claim := each(summary))]
    if not claims:
        return None
    first, *others = sorted(claims, key=lambda each: each.fails_in or 0.0)
    return replace(
        first,
        evidence=[*first.evidence, *(f"Also: {each.summary}" for each in others)],
        advice=[*first.advice, *(a for each in others for a in each.advice)],
    )


def notes(summary: Summary) -> list[str]:
    return [*open_files.notes(summary), *disk_space.notes(summary)]


RULE = Rule(title="A resource is running out", judge=judge, notes=notes)
