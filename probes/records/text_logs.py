"""Reads a log of lines, JSON lines or CSV rows. Only those with a time of their own count."""

import csv
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timezone
from time import sleep
from typing import BinaryIO, NamedTuple

from trainmon.probes.records.log import Log, Logged, is_held_out, role_of

MOST_BYTES = 1 << 19  # From its end: some 5,000 lines, and less than half a second of CPU.
LATEST_BYTES = 1 << 12
_LONGEST_LINE = 1000  # What follows is not searched.
_SAMPLES, _BYTES_A_SAMPLE = 60, 2048  # Of the part before the end, for the charts.
_ZONES = 900  # Seconds. Every time zone is a whole number of quarter hours from UTC.
_LINES_AT_ONCE = 16  # About a millisecond.
_UNKNOWN_STEP = -1

_DATE = re.compile(
    r"(?:(\d{4})[-/])?(\d\d)[-/](\d\d)(?:/(\d{4}))?[ T](\d\d):(\d\d):(\d\d)(?:[.,](\d{1,9}))?"
)
_PAIR = re.compile(
    r"(?<![\w/.-])((?:(?:train|val|valid|validation|eval|test|learning) )?[a-z][\w/@-]{0,40})"
    r"""["']?(?: ?[:=] *| +)[\[(]? *(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?|nan\b|-?inf\b)""",
    re.IGNORECASE,
)
_SAVING = re.compile(r"sav(?:e|ing)|checkpoint", re.IGNORECASE)
_STEPS = ("global_step", "step", "steps", "iter", "iteration", "it", "update", "batch", "epoch")
_TIMES = ("time", "timestamp", "wall_time", "_timestamp")
_UNIX_TIMES = 2**30, 2**32  # From 2004 to 2106. A smaller `time` is a duration.


class _Line(NamedTuple):
    time: float
    resolution: float
    is_local: bool
    """Its time was read as UTC, in whichever zone it was written."""
    numbers: dict[str, float]
    validates: bool


def read_text(file: BinaryIO, since: float, most_bytes: int) -> Log:
    """What earlier runs wrote before the time `since` is left out."""
    status = os.fstat(file.fileno())
    start = max(0, status.st_size - most_bytes)
    columns = _columns(file.readline(_LONGEST_LINE))
    year = datetime.fromtimestamp(status.st_mtime, timezone.utc).year
    texts = _texts(file, start, most_bytes)
    has_a_loss = any("loss" in each.lower() for each in (*columns, *texts))
    latest = list(_lines(texts, columns, year)) if has_a_loss else []
    if not latest:
        return Log()
    earlier: list[_Line] = []
    if most_bytes == MOST_BYTES:
        for offset in range(0, start, max(_BYTES_A_SAMPLE, start // _SAMPLES)):
            earlier += _lines(
                _texts(file, offset, min(_BYTES_A_SAMPLE, start - offset)), columns, year
            )
    # The job's zone may not be ours, but its last line is about as old as its last write.
    behind = status.st_mtime - latest[-1].time
    zone = _ZONES * round(behind / _ZONES) if latest[-1].is_local else 0
    log = Log(resolution=min(each.resolution for each in latest))
    log.whole_since = latest[0].time + zone if start else 0.0
    for line in (*earlier, *latest):
        if line.time + zone >= since:
            _add(log, line, line.time + zone)
    return log


def _texts(file: BinaryIO, start: int, length: int) -> list[str]:
    """The whole lines in that part."""
    file.seek(start)
    lines = re.split("[\r\n]", file.read(length).decode(errors="replace"))
    return [each[:_LONGEST_LINE] for each in lines[1 if start else 0 : -1]]


def _columns(first_line: bytes) -> list[str]:
    """Empty unless it is the header of a table with steps."""
    names = [each.strip(' "\r\n') for each in first_line.decode(errors="replace").split(",")]
    return names if len(names) > 2 and any(each.lower() in _STEPS for each in names) else []


def _lines(texts: Iterable[str], columns: list[str], year: int) -> Iterator[_Line]:
    for index, text in enumerate(texts, 1):
        if index % _LINES_AT_ONCE == 0:
            sleep(0)  # The other probes need the GIL after each of their many system calls.
        date = _DATE.search(text)
        if not (date or columns or "time" in text):
            continue
        rest = text[: date.start()] + text[date.end() :] if date else text
        numbers = dict(_cells(text, columns) if columns else _pairs(rest))
        # "Saved the best validation loss" comes after the save, and not after the validation.
        has_a_result = any(not each.is_integer() for each in numbers.values())
        validates = not columns and has_a_result and is_held_out(rest) and not _SAVING.search(rest)
        times = (numbers[name] for name in _TIMES if name in numbers)
        if time := next((each for each in times if _UNIX_TIMES[0] < each < _UNIX_TIMES[1]), None):
            yield _Line(time, 1.0 if time.is_integer() else 0.0, False, numbers, validates)
        elif date and (time := _as_utc(date, year)):
            yield _Line(time, 0.0 if date[8] else 1.0, True, numbers, validates)


def _pairs(text: str) -> Iterator[tuple[str, float]]:
    for name, number in _PAIR.findall(text):
        yield name.lower(), float(number.replace(",", ""))


def _cells(text: str, columns: list[str]) -> Iterator[tuple[str, float]]:
    with suppress(csv.Error):
        for name, cell in zip(columns, next(csv.reader([text]), []), strict=False):
            with suppress(ValueError):
                yield name.lower(), float(cell)


def _as_utc(date: re.Match[str], this_year: int) -> float | None:
    year = int(date[1] or date[4] or this_year)
    month, day, hour, minute, second = (int(date[group]) for group in (2, 3, 5, 6, 7))
    try:
        moment = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc)
    except ValueError:
        return None
    return moment.timestamp() + float(f"0.{date[8] or 0}")


def _add(log: Log, line: _Line, time: float) -> None:
    steps = (line.numbers[name] for name in _STEPS if name in line.numbers)
    step = next((int(each) for each in steps if each.is_integer()), _UNKNOWN_STEP)
    if line.validates:
        log.add("", "validation", Logged(time, step, 0.0))
        return
    for name, value in line.numbers.items():
        if (role := role_of(name)) and step != _UNKNOWN_STEP:
            log.add(name, role, Logged(time, step, value))
