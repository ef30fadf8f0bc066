"""A part of a recording, as the user gives it."""

from datetime import datetime, time, timedelta

from trainmon.errors import UserError
from trainmon.recording.format import Header, Refused
from trainmon.units import local_time, offset, timestamp

Moment = timedelta | time | datetime
"""From the start or, if negative, the end; the first such time of day; or a date and time.

Without a zone it is local time, as reports show it.
"""

_MINUTE, _HOUR, _DAY = 60, 3600, 86400


def part_of(
    header: Header, first: float, last: float, start: Moment | None, end: Moment | None
) -> tuple[float, float]:
    """On the ticks' clock."""

    def time_of(moment: Moment, after: float) -> float:
        if isinstance(moment, timedelta):
            seconds = moment.total_seconds()
            return seconds + (last if seconds < 0 else header.began)
        shift = header.wall_offset
        return _unix_time(moment, after + shift, last + shift) - shift

    # 03:00 is meant for a recording that began at 03:00:20, not for the next day.
    since = first if start is None else max(first, time_of(start, header.began - _MINUTE))
    until = last if end is None else time_of(end, since)
    # A time of day just before --from is taken for the next day's only if the recording has that.
    is_next_day = isinstance(end, time) and until - since >= _DAY - _HOUR
    swapped = isinstance(start, time | datetime) and is_next_day and until > last + _HOUR
    if swapped or min(last, until) - since < 1:
        began, ended = (local_time(timestamp(t + header.wall_offset)) for t in (header.began, last))
        lack = "--to is before --from" if swapped else "has nothing in that part"
        raise Refused(
            f"runs from 0s to {offset(last - header.began)} ({began} to {ended}), and {lack}"
        )
    return since, min(last, until)


def _unix_time(moment: time | datetime, after: float, last: float) -> float:
    if isinstance(moment, time):
        day = datetime.fromtimestamp(after, moment.tzinfo).date()
        moment = datetime.combine(day, moment)
        if max(_readings(moment)) < after:
            moment += timedelta(days=1)
    early, late = _readings(moment)
    if early == late:
        return early
    if datetime.fromtimestamp(early) != moment:
        raise UserError(f"There was no {moment} in local time: the clocks skipped it.")
    if after <= early and late <= last:
        one, other = (datetime.fromtimestamp(t).astimezone().isoformat() for t in (early, late))
        raise UserError(f"{moment} came twice, as the clocks went back: give {one} or {other}.")
    return min(early, late, key=lambda each: max(after - each, each - last))


def _readings(moment: datetime) -> list[float]:
    """They differ for a local time that daylight saving skips or repeats."""
    return sorted(moment.replace(fold=fold).timestamp() for fold in (0, 1))
