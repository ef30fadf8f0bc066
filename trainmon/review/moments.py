"""A point in a recording, as the user gives it."""

from datetime import datetime, time, timedelta, timezone

from trainmon.recording.format import Header

Moment = timedelta | time | datetime
"""From the start or, if negative, the end; the first such time of day; or a date and time."""


def time_of(moment: Moment, header: Header, last: float) -> float:
    """On the ticks' clock. A time without a zone is UTC, as reports show it."""
    if isinstance(moment, timedelta):
        seconds = moment.total_seconds()
        return seconds + (last if seconds < 0 else header.began)
    zone = moment.tzinfo or timezone.utc
    if isinstance(moment, datetime):
        return moment.replace(tzinfo=zone).timestamp() - header.wall_offset
    began = datetime.fromtimestamp(header.began + header.wall_offset, zone)
    that_day = datetime.combine(began.date(), moment, zone)
    # 03:00 is meant for a recording that began at 03:00:20, not for the next day.
    next_day = that_day + timedelta(minutes=1) < began
    return (that_day + timedelta(days=next_day)).timestamp() - header.wall_offset
