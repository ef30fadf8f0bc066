"""One report for a recording, or for a part of it."""

import math
from itertools import islice

from msgspec import UNSET
from msgspec.structs import replace

from trainmon.recording.reader import Recording
from trainmon.recording.scanner import Scanner
from trainmon.replay.overall import overall
from trainmon.schema.digest import Digest, Gap
from trainmon.schema.report import Report, Span
from trainmon.schema.round import Round
from trainmon.session.monitor import verdicts_of
from trainmon.session.outages import gap_notes
from trainmon.session.verdict_log import VerdictLog
from trainmon.session.watch import LIVE_WINDOW, Watch
from trainmon.units import counted, offset, timestamp

JUDGED_ANEW = 600.0
"""Up to this many seconds are judged from their ticks. Beyond, that would take too long."""
_MOST_TICKS = 1000
_SAMPLE, _QUICKLY = 120.0, 5.0
_MOST_RANK_SECONDS = 2400.0
_MOST_RANK_SECONDS_TO_ADD_UP = 4 * 3600.0
_MOST_GAPS = 10


def report_of(recording: Recording, since: float, until: float, code_root: str | None) -> Report:
    log, scanner, gaps, more = VerdictLog(since), recording.scan(since - 60, ticks=False), [], 0
    for entry in scanner:
        if isinstance(entry, Digest) and entry.time <= until:
            log.add(entry)
        elif isinstance(entry, Gap) and entry.until >= since:
            gaps.append(entry)
            more += len(gaps[_MOST_GAPS:])
            del gaps[_MOST_GAPS:]
        if (scanner.time or -math.inf) > until:
            break
    log.advance(until)
    report = report_from(recording, log, since, until, code_root)
    notes = [gap_note(gap, recording.header.began) for gap in gaps]
    notes += [f"{counted(more, 'more damaged part')} had to be skipped."] * bool(more)
    if (scanner.time or -math.inf) <= until:
        notes += _end_notes(scanner, recording.header.began)
    return replace(report, notes=report.notes + notes, damage=notes or UNSET)


def gap_note(gap: Gap, began: float) -> str:
    since, until = offset(gap.since - began), offset(gap.until - began)
    return f"The recording is damaged: the readings from {since} to {until} were skipped."


def _end_notes(scanner: Scanner, began: float) -> list[str]:
    last, rest = offset((scanner.time or began) - began), scanner.unfinished_bytes
    if scanner.in_a_gap:
        return [f"The recording is damaged: the readings after {last} were skipped."]
    skipped = f" Its last {counted(rest, 'byte')} could not be read and were skipped." * bool(rest)
    if scanner.finished:
        return [skipped.strip()] * bool(rest)
    return [f"The recording stops at {last}: it was cut off, or is still being written.{skipped}"]


def report_from(
    recording: Recording, log: VerdictLog, since: float, until: float, code_root: str | None
) -> Report:
    def judged(start: float, end: float, every: float = _QUICKLY) -> Report | None:
        watch = Watch(
            code_root=code_root or recording.header.code_root, began=recording.header.began
        )
        ticks = islice(recording.ticks(max(since, start), min(until, end)), _MOST_TICKS)
        tick = None
        for tick in ticks:
            watch.add(tick, every)
        return watch.report() if tick else None

    # Every rank adds a tick a second.
    ranks = max(map(recording.ranks_at, (since, (since + until) / 2, until)))
    anew, sample = (
        max(LIVE_WINDOW, min(s, _MOST_RANK_SECONDS / ranks)) for s in (JUDGED_ANEW, _SAMPLE)
    )
    final = [each for each in recording.ticks(until - _QUICKLY, until) if isinstance(each, Round)]
    outages = gap_notes(final[-1], since + recording.header.wall_offset) if final else []
    if until - since <= anew or not log.seconds:
        report = judged(until - anew, until, every=0.0)
    else:
        last = judged(until - LIVE_WINDOW, until)
        lacks_small_losses = log.latest is not None and log.latest.minor is None
        affordable = (until - since) * ranks <= _MOST_RANK_SECONDS_TO_ADD_UP
        whole = log
        if lacks_small_losses and affordable:
            ticks = recording.each_tick(since, until)
            whole = verdicts_of(ticks, code_root or recording.header.code_root)
        report = overall(whole, lambda end: judged(end - sample, end), last)
        if report:
            end = timestamp(until + recording.header.wall_offset)
            window = replace(report.window, end=end, seconds=round(until - since, 1), samples=None)
            report = replace(report, window=window)
    if report is None:
        raise LookupError
    report = replace(report, notes=list(dict.fromkeys([*report.notes, *outages])))
    timeline = _timeline(log, recording)
    omitted = f"The timeline leaves out its {counted(log.omitted, 'briefest part')}."
    return replace(report, timeline=timeline, notes=report.notes + [omitted] * bool(log.omitted))


def _timeline(log: VerdictLog, recording: Recording) -> list[Span]:
    header = recording.header
    return [
        Span(
            start=timestamp(each.since + header.wall_offset),
            start_seconds=round(each.since - header.began, 1),
            seconds=round(each.until - each.since, 1),
            verdict=each.latest.verdict,
            summary=each.latest.summary,
            cost=round(each.lost / (each.until - each.since), 3) if each.latest.findings else None,
            location=each.latest.findings[0].location if each.latest.findings else None,
        )
        for each in log.stretches
    ]
