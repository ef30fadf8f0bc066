"""One report for a recording, or for a part of it."""

import math
from collections.abc import Iterable
from itertools import islice

from msgspec import UNSET
from msgspec.structs import replace

from trainmon.recording.reader import Recording
from trainmon.recording.scanner import Scanner
from trainmon.replay.overall import overall
from trainmon.replay.small_losses import add_small_losses
from trainmon.schema.digest import Digest, Gap
from trainmon.schema.report import Report, Span
from trainmon.schema.round import Round
from trainmon.session.outages import gap_notes
from trainmon.session.verdict_log import VerdictLog
from trainmon.session.watch import LIVE_WINDOW, Watch
from trainmon.units import counted, offset, timestamp

JUDGED_ANEW = 600.0
"""Up to this many seconds are judged from their ticks. Beyond, that would take too long."""
_MOST_TICKS = 1000
_SAMPLE, _QUICKLY = 120.0, 5.0
_MOST_RANK_SECONDS = 2400.0
_RANK_SECONDS_FOR_SMALL_LOSSES = 600.0
"""They take about as long to judge as the rest of a report, and hold a few of most pauses."""
_MOST_GAPS = 10


def report_of(recording: Recording, since: float, until: float, code_root: str | None) -> Report:
    log, scanner = VerdictLog(since), recording.scan(since - 60, ticks=False)
    for entry in scanner:
        if isinstance(entry, Digest) and entry.time <= until:
            log.add(entry)
        elif isinstance(entry, Gap):
            recording.gaps.add(entry)
        if (scanner.time or -math.inf) > until:
            break
    log.advance(until)
    if scanner.open_gap:
        recording.gaps.add(scanner.open_gap)
    # The scan did not decode the ticks, so judging them may find further gaps.
    report = report_from(recording, log, since, until, code_root)
    gaps = _joined(each for each in recording.gaps if each.until >= since and each.since <= until)
    notes = [gap_note(gap, recording.header.began) for gap in gaps[:_MOST_GAPS]]
    if more := len(gaps[_MOST_GAPS:]):
        notes.append(f"{counted(more, 'more damaged part')} had to be skipped.")
    if (scanner.time or -math.inf) <= until and not scanner.open_gap:
        notes += _end_notes(scanner, recording.header.began)
    return replace(report, notes=report.notes + notes, damage=notes or UNSET)


def gap_note(gap: Gap, began: float) -> str:
    since = offset(gap.since - began)
    if gap.until == math.inf:
        return f"The recording is damaged: the readings after {since} were skipped."
    until = offset(gap.until - began)
    return f"The recording is damaged: the readings from {since} to {until} were skipped."


def _joined(gaps: Iterable[Gap]) -> list[Gap]:
    """In order. Two scans may have found the same damage, from different starts."""
    joined: list[Gap] = []
    for gap in sorted(gaps, key=lambda each: each.since):
        if joined and gap.since < joined[-1].until:
            joined[-1] = Gap(joined[-1].since, max(gap.until, joined[-1].until))
        else:
            joined.append(gap)
    return joined


def _end_notes(scanner: Scanner, began: float) -> list[str]:
    last, rest = offset((scanner.time or began) - began), scanner.unfinished_bytes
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
    # Judging the ticks anew would show only the last of a Slurm job's trainings.
    several = any(each.slurm and each.slurm.trainings > 1 for each in final)
    if (until - since <= anew and not several) or not log.seconds:
        report = judged(until - anew, until, every=0.0)
    else:
        last = judged(until - LIVE_WINDOW, until)
        estimated = []
        if log.latest and log.latest.minor is None:
            seconds = max(sample, _RANK_SECONDS_FOR_SMALL_LOSSES / ranks)
            root = code_root or recording.header.code_root
            estimated = add_small_losses(log, recording, seconds, root)
        report = overall(log, lambda end: judged(end - sample, end), last)
        if report:
            end = timestamp(until + recording.header.wall_offset)
            window = replace(report.window, end=end, seconds=round(until - since, 1), samples=None)
            report = replace(report, window=window, notes=report.notes + estimated)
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
