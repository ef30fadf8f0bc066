"""Numbers and places as people read them. Unknown is a dash, never 0.

A sentence is worded from the exact figure, and a table from the report's rounded one. So a figure
is first rounded as the report keeps it, and then both read the same.
"""

from collections.abc import Collection, Iterable
from datetime import datetime, timezone
from itertools import groupby
from posixpath import basename

UNKNOWN = "-"
_MOST_SPANS = 8


def rounded(value: float | None) -> float | None:
    """As JSON reports keep it."""
    return None if value is None else round(value, 3)


def percent(share: float | None) -> str:
    return UNKNOWN if share is None else f"{points(share)}%"


def points(share: float) -> int:
    """In whole percent. A half goes up."""
    return (round(1000 * round(share, 3)) + 5) // 10


def number(value: float | None) -> str:
    """Two significant digits below 10, whole numbers from 100."""
    if value is None:
        return UNKNOWN
    value = round(value, 3)
    if value >= 99.95:
        return f"{value:.0f}"
    return f"{value:.1f}" if value >= 0.995 or value < 0.001 else f"{value:.2g}"


def cores_used(cores: float | None) -> str:
    """A thread that never rests is measured a little under one core, and reads as 1.0."""
    return number(1.0 if cores is not None and 0.95 <= round(cores, 3) < 1 else cores)


def scalar(value: float | None) -> str:
    """A loss or a learning rate, which may be of any size: 2.303, 3e-4."""
    if value is None:
        return UNKNOWN
    if not value or 0.001 <= abs(value) < 9999.5:
        return f"{value:.4g}"
    digits, _, power = f"{value:.2e}".partition("e")
    return f"{float(digits):g}e{int(power)}" if power else digits


def size(count: float | None) -> str:
    if count is None:
        return UNKNOWN
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.{1 if count < 9.95 and unit != 'B' else 0}f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def speed(bytes_per_second: float | None) -> str:
    return UNKNOWN if bytes_per_second is None else f"{size(bytes_per_second)}/s"


def duration(seconds: float) -> str:
    whole = round(round(seconds, 1))  # A report keeps the length of a watch in tenths.
    minutes, rest = divmod(whole, 60)
    if minutes < 2:
        return f"{whole} s"
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def timespan(seconds: float) -> str:
    """An estimate, so to two digits or so."""
    seconds = round(seconds, 3)
    if seconds < 119.5:
        return f"{number(seconds) if seconds < 9.95 else round(seconds)} s"
    minutes = round(seconds / 60)
    if (days := seconds / 86_400) >= 4:
        return f"{days:,.0f} days"
    return f"{minutes} min" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def offset(seconds: float) -> str:
    """A place in a recording, as --from takes it: 2h05m09s."""
    minutes, rest = divmod(max(0, round(seconds)), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m{rest:02}s"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


def timestamp(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, timezone.utc).isoformat(timespec="seconds")


def local(stamp: str) -> datetime:
    return datetime.fromisoformat(stamp).astimezone()


def local_time(stamp: str, date: bool = True) -> str:
    """A timestamp in this host's zone, as --from takes it: 2026-03-01 03:00:00 CET."""
    return local(stamp).strftime("%Y-%m-%d " * date + "%H:%M:%S %Z")


def amount(count: float) -> str:
    """Of what is usually whole, such as the cores of a quota: 2, 1.5, 1.33."""
    return f"{round(count, 2):.15g}"


def counted(count: float, noun: str) -> str:
    return f"{amount(count)} {noun}{'' if amount(count) == '1' else 's'}"


def core_list(cores: Iterable[int]) -> str:
    """As taskset writes it: 0-3,8."""
    runs = groupby(enumerate(sorted(cores)), key=lambda pair: pair[1] - pair[0])
    spans = ([core for _, core in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


def rank_list(ranks: Collection[int]) -> str:
    """As in "rank 7" or "ranks 0-6". A long list is cut short."""
    spans = core_list(ranks).split(",")
    rest = f",... ({len(ranks)} in all)" if spans[_MOST_SPANS:] else ""
    return f"rank{'s' * (len(ranks) > 1)} {','.join(spans[:_MOST_SPANS])}{rest}"


def place(file: str, line: int) -> str:
    return f"{basename(file)}:{line}"


def milliseconds(ms: float) -> str:
    return f"{in_milliseconds(ms)} ms"


def in_milliseconds(ms: float | None) -> str:
    """Without the unit, for a column that has it in its heading."""
    if ms is None:
        return UNKNOWN
    ms = round(ms, 3)
    return f"{ms:.0f}" if ms >= 9.95 else number(ms) if ms >= 0.01 else "<0.01"


def pixels(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"
