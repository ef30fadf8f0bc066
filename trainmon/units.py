"""Numbers and places as people read them. Unknown is a dash, never 0."""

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
    return UNKNOWN if share is None else f"{share:.0%}"


def number(value: float | None) -> str:
    """Two significant digits below 10, whole numbers from 100."""
    if value is None:
        return UNKNOWN
    if value >= 100:
        return f"{value:.0f}"
    return f"{value:.1f}" if value >= 0.995 or value < 0.001 else f"{value:.2g}"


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
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 2:
        return f"{round(seconds)} s"
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def timespan(seconds: float) -> str:
    """An estimate, so to two digits or so."""
    if seconds < 120:
        return f"{number(seconds) if seconds < 10 else round(seconds)} s"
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


def counted(count: float, noun: str) -> str:
    amount = round(count, 2)
    return f"{amount:.15g} {noun}{'' if amount == 1 else 's'}"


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
    return f"{ms:.0f} ms" if ms >= 9.95 else f"{ms:.2g} ms" if ms >= 0.01 else "<0.01 ms"


def pixels(size: tuple[int, int]) -> str:
    return f"{size[0]}x{size[1]}"
