"""Estimates the losses that 0.2.0 left out of its verdicts, from parts of the recording."""

from trainmon.recording.reader import Recording
from trainmon.rules.support import WORTH_ACTING, WORTH_ADDING
from trainmon.session.monitor import Monitor
from trainmon.session.verdict_log import Tally, VerdictLog
from trainmon.units import timespan

_PARTS = (1.0, 0.2, 0.2)
"""Of the seconds given, for the three commonest verdicts. Only the first must show pauses recur."""
_RUN_UP = 60.0
"""Two live windows, so that a part is judged with the steps that came before it."""


def add_small_losses(
    log: VerdictLog, recording: Recording, seconds: float, code_root: str | None
) -> list[str]:
    """Judges a part of each common verdict's time again, and books it for all of that time.

    It gives the note that says so.
    """
    commonest = sorted(log.verdicts.items(), key=lambda each: -each[1])
    judged = 0.0
    for (verdict, lasted), share in zip(commonest, _PARTS, strict=False):
        held = [each for each in log.stretches if each.latest.verdict == verdict]
        if not held or lasted < WORTH_ADDING * log.seconds:
            continue
        longest = max(held, key=lambda each: each.until - each.since)
        until = min(longest.until, longest.since + share * seconds)
        monitor = Monitor([], code_root, every_tick=False)
        monitor.log = VerdictLog(longest.since)
        for tick in recording.each_tick(longest.since - _RUN_UP, until):
            monitor.add(tick)
        monitor.finish()
        _book(monitor.log, log, lasted)
        judged += monitor.log.seconds
    note = (
        "0.2.0 did not record small losses and recurring pauses, "
        f"so those are estimated from {timespan(judged)} of the readings."
    )
    return [note] * bool(judged)


def _book(part: VerdictLog, log: VerdictLog, lasted: float) -> None:
    for kind, cost in part.costs.items():
        # The findings of the whole time are in the log already, and need no estimate.
        if kind in log.tallies or cost >= WORTH_ACTING:
            cost = part.minor[kind].lost / part.seconds if kind in part.minor else 0.0
        if cost:
            typical = part.tally_of(kind)
            tally = log.minor.setdefault(kind, Tally(typical.typical, typical.time))
            tally.seconds += lasted
            tally.lost += cost * lasted
    log.events = part.events | log.events
