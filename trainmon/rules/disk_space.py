"""The next checkpoints will fill the disk that the job saves to."""

import math
from typing import NamedTuple

from trainmon.analysis.outlook import run_seconds_left
from trainmon.analysis.saves import saves_of, saving_of
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit
from trainmon.rules.foresight import FURTHEST, outlives_the_run
from trainmon.rules.support import Claim
from trainmon.schema.records import Saving
from trainmon.units import counted, size, timespan

_RECENT = 3  # Checkpoints. The largest counts, since the latest may be half written.


class _Shortage(NamedTuple):
    saving: Saving
    bytes_each: int
    fitting: int
    seconds: float
    """To the first that does not fit. Infinite if it is not known when they come."""


def judge(summary: Summary) -> Claim | None:
    shortage = _shortage(summary)
    if shortage is None or not _is_sure(shortage):
        return None
    saving = shortage.saving
    when = f", in {timespan(shortage.seconds)}" if shortage.seconds < math.inf else ""
    failing = "The one after" if shortage.fitting else "The next"
    return Claim(
        kind="resource_limit",
        summary=f"{_room(shortage)} {failing} will fail{when}.",
        evidence=[f"It saves to {saving.folder}, and has not been seen to delete older ones."],
        advice=[
            edit(
                "Free space on that disk, or move older checkpoints to another. Leave the latest, "
                "and any that the run will load again, such as its best."
            ),
            edit("For the next run, keep fewer checkpoints, or save to a larger disk."),
        ],
        fails_in=shortage.seconds,
    )


def notes(summary: Summary) -> list[str]:
    """A shortage that depends on how the job replaces its checkpoints."""
    shortage = _shortage(summary)
    if shortage is None or _is_sure(shortage):
        return []
    if shortage.saving.deletes_older:
        return [f"{_room(shortage)} The next fails if it is written before the old one is gone."]
    return [f"{_room(shortage)} It is not known whether the job deletes older ones."]


def _is_sure(shortage: _Shortage) -> bool:
    """Several on the disk show that a new one is written beside the old, whatever goes later."""
    saving = shortage.saving
    has_no_room = not shortage.fitting and len(saving.checkpoints) > 1
    return saving.deletes_older is False or (saving.deletes_older is None and has_no_room)


def _shortage(summary: Summary) -> _Shortage | None:
    saving = saving_of(summary)
    if saving is None or saving.free_bytes is None:
        return None
    each = max((saved.bytes for saved in saving.checkpoints[-_RECENT:]), default=0)
    if not each or (saving.deletes_older and saving.free_bytes >= each):
        return None
    fitting, saves = saving.free_bytes // each, saves_of(summary)
    if saves.next_in is None or (fitting and saves.period is None):
        return None if fitting else _Shortage(saving, each, 0, math.inf)
    seconds = saves.next_in + fitting * (saves.period or 0.0)
    # Most runs save once more at their end, so room for none is never enough.
    if fitting and outlives_the_run(summary, seconds):
        return None
    if fitting and seconds > FURTHEST and run_seconds_left(summary) is None:
        return None
    return _Shortage(saving, each, fitting, seconds)


def _room(shortage: _Shortage) -> str:
    more = counted(shortage.fitting, "more checkpoint") if shortage.fitting else "no checkpoint"
    return (
        f"The disk that the job saves to has {size(shortage.saving.free_bytes)} free, which "
        f"holds {more} of {size(shortage.bytes_each)}."
    )
