"""Durations and times as people type them. What could mean two things is refused."""

import contextlib
import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo

import click

_UNITS = {
    name: seconds
    for seconds, names in {
        604800: "w wk wks week weeks",
        86400: "d day days",
        3600: "h hr hrs hour hours",
        60: "m mn min mins minute minutes",
        1: "s sec secs second seconds",
        0.001: "ms",
    }.items()
    for name in names.split()
}
_NEXT_SMALLER: dict[float, float] = {86400: 3600, 3600: 60, 60: 1}
_LONGEST_TEXT = 64
# A comma before three digits may be either a decimal or a thousands separator.
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*|,[0-9]{1,2})?|\.[0-9]+)"
_PART = re.compile(rf"({_NUMBER}) ?([a-z]+)(?:,? and |, | )?")
_PARTS = re.compile(rf"(?P<parts>(?:{_PART.pattern})+)(?P<rest>[0-9]{{1,2}})?")
_WITH_COLONS = re.compile(r"(?:([0-9]+)-)?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")
_CLOCK = re.compile(
    r"(?:(?P<date>\d{4}-\d\d?-\d\d?)(?:t|_|,? ))?"
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?:utc|gmt)?(?P<offset>[+-][\d:]+)| ?(?P<utc>z)| (?P<name>[a-z]+))?",
    re.ASCII,
)
_OFFSET = re.compile(r"([+-])(\d\d??)(?::?([0-5]\d)(?::00)?)?", re.ASCII)
_LIKE_A_CLOCK = re.compile(r"([01]\d|2[0-3])[0-5]\d|(1?\d|2[0-3])[.,][0-5]\d|0\dh\d\d|\d{8,}")


def duration(text: str) -> float:
    plain = _plain(text)
    if seconds := _seconds(plain):
        return seconds
    if found := re.fullmatch(r"([0-9]+):([0-5][0-9])", plain):
        first, second = int(found[1]), found[2]
        raise click.BadParameter(
            f"{text!r} is not a duration with one meaning: "
            f"write {first}h{second}m or {first}m{second}s."
        )
    raise click.BadParameter(f"{text!r} is not a duration such as 10, 90s, 5min, 1h30 or 1:30:00.")


def moment(text: str) -> timedelta | time | datetime:
    """With colons it is a time of day, unless it has a sign."""
    plain = _plain(text)
    if _LIKE_A_CLOCK.fullmatch(plain) or re.fullmatch(r"0\d+", plain):
        raise click.BadParameter(
            f"{text!r} is not a time with one meaning: write a time of day as 03:00, "
            "or give the time since the start its units, as in 300s."
        )
    with contextlib.suppress(ValueError, OverflowError):
        sign = plain[0] if plain.startswith(("-", "+")) else ""
        if (sign or ":" not in plain) and (seconds := _seconds(plain[len(sign) :])) is not None:
            return timedelta(seconds=-seconds if sign == "-" else seconds)
        found = _CLOCK.fullmatch(plain)
        if found and (found["minute"] or found["half"]):
            return _on_the_clock(found)
        return datetime.fromisoformat(plain.upper())
    raise click.BadParameter(
        f"{text!r} is not a time such as 90s, -10m, 03:00, 3pm or 2026-03-01T03:00."
    )


def _plain(text: str) -> str:
    plain = " ".join(text.lower().replace("\N{MINUS SIGN}", "-").split())
    return plain if len(plain) <= _LONGEST_TEXT else ""


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _seconds(text: str) -> float | None:
    if re.fullmatch(_NUMBER, text):
        return None if re.match(r"0[0-9]", text) else _number(text)
    if found := _WITH_COLONS.fullmatch(text):
        amounts = zip(found.groups("0"), (86400, 3600, 60, 1), strict=True)
        return sum(float(amount) * unit for amount, unit in amounts)
    if not (found := _PARTS.fullmatch(text)):
        return None
    parts = [(_number(n), _UNITS.get(name, 0)) for n, name in _PART.findall(found["parts"])]
    if found["rest"]:  # The 30 of 1h30 is in the next smaller unit.
        amount, unit = parts[-1]
        parts.append((int(found["rest"]), _NEXT_SMALLER.get(unit, 0)))
        if amount % 1 or parts[-1][0] * parts[-1][1] >= unit:
            return None
    units = {unit for _, unit in parts}
    if 0 in units or len(units) < len(parts):
        return None
    return sum(amount * unit for amount, unit in parts)


def _on_the_clock(found: re.Match[str]) -> time | datetime:
    hour = int(found["hour"])
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (found["half"] == "p")
    second, micro = divmod(int(_number(found["second"] or "0") * 1e6), 10**6)
    name = found["offset"] or found["utc"] or found["name"]
    zone = _zone(name.upper()) if name else None
    clock = time(hour, int(found["minute"] or 0), second, micro, zone)
    if not found["date"]:
        return clock
    return datetime.combine(date(*map(int, found["date"].split("-"))), clock)


def _fixed_zone(offset: str) -> timezone:
    """From +1, +01, +530, +0530 or +5:30."""
    if not (found := _OFFSET.fullmatch(offset)):
        raise ValueError
    sign, hours, minutes = found.groups("0")
    return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))


def _zone(name: str) -> tzinfo | None:
    if name in ("Z", "UTC", "GMT"):
        return timezone.utc
    if name[0] in "+-":
        return _fixed_zone(name)
    # Names such as CST and IST stand for several zones, so only this host's own are known.
    for month in (1, 7):
        local = datetime(date.today().year, month, 15).astimezone()
        if (local.tzname() or "").upper() == name:
            return local.tzinfo
    raise click.BadParameter(
        f"{name} is not this host's time zone: write UTC, or an offset as in 03:00+01:00."
    )
