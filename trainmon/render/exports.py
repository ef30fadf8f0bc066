"""The sampled stacks for other tools: folded text, speedscope and Perfetto."""

from collections.abc import Iterator
from typing import Any

import msgspec

from trainmon import __version__
from trainmon.errors import UserError
from trainmon.render.charts import lanes_of
from trainmon.render.threads import SampledThread, threads_of
from trainmon.schema.detail import Stacks
from trainmon.schema.report import Report
from trainmon.schema.samples import Frame, Sample, Stack

_MICROSECONDS = 1_000_000
_Event = dict[str, Any]


def render_folded(report: Report) -> str:
    """The weights are milliseconds of the training thread, and of an average worker."""
    stacks, lines = _stacks(report), []
    for name, shares in (("trainer", stacks.trainer), ("worker", stacks.workers)):
        for stack, share in shares:
            names = (f"{f.function} ({f.file}:{f.line})".replace(";", ",") for f in stack)
            if weight := round(1000 * share * report.window.seconds):
                lines.append(f"{';'.join((name, *names))} {weight}\n")
    return "".join(sorted(lines))


def render_speedscope(report: Report) -> str:
    frames: dict[Frame, int] = {}
    profiles = [
        {
            "type": "sampled",
            "name": track.title,
            "unit": "seconds",
            "startValue": 0,
            "endValue": round(sum(sample.end - sample.start for sample in track.samples), 4),
            "samples": [
                [frames.setdefault(f, len(frames)) for f in s.stack] for s in track.samples
            ],
            "weights": [round(sample.end - sample.start, 4) for sample in track.samples],
        }
        for track in threads_of(_stacks(report))
    ]
    shared = [{"name": each.function, "file": each.file, "line": each.line} for each in frames]
    return _as_json(
        {
            "$schema": "https://www.speedscope.app/file-format-schema.json",
            "name": report.job.command,
            "exporter": f"trainmon {__version__}",
            "shared": {"frames": shared},
            "profiles": profiles,
        }
    )


def render_perfetto(report: Report) -> str:
    """In the JSON trace format. A job without stacks still has its counters."""
    events = list(_counters(report))
    # Before Python 3.11, threads have ids that are too large for the format.
    for number, track in enumerate(threads_of(report.stacks) if report.stacks else (), 1):
        where = {
            "pid": track.pid,
            "tid": track.thread if track.thread < 1 << 22 else (1 << 22) + number,
        }
        for what, name in (("process", track.role), ("thread", track.name or "thread")):
            events.append({"ph": "M", "name": f"{what}_name", "args": {"name": name}, **where})
        events += (each | where for each in _slices(track))
    return _as_json({"traceEvents": events, "displayTimeUnit": "ms"})


def _counters(report: Report) -> Iterator[_Event]:
    phases = dict.fromkeys(phase for point in report.history for phase in point.phases or ())
    series = {(c.title, c.unit): c.values for c in lanes_of(report).values()}
    for phase in phases:
        shares = [p.phases.get(phase, 0.0) if p.phases else None for p in report.history]
        series[f"Phase {phase}", "share"] = shares
    # A point holds for the time before it, and a counter's value for the time after.
    times = [point.seconds for point in report.history]
    starts = [max(0.0, times[0] - 1), *times] if times else []
    for (name, unit), values in series.items():
        for start, value in zip(starts, values, strict=False):
            if value is not None:
                at = {"pid": report.job.pid, "ts": _stamp(start)}
                # Perfetto calls the track by the event's name and then the argument's.
                yield {"ph": "C", "name": name, "args": {f"({unit})": value}, **at}


def _slices(track: SampledThread) -> Iterator[_Event]:
    open_frames: Stack = ()
    end = 0.0
    for sample in (*track.samples, Sample(track.samples[-1].end, 0.0, ())):
        kept = 0
        if _stamp(sample.start) - _stamp(end) <= 1:
            pairs = enumerate(zip(open_frames, sample.stack, strict=False))
            kept = next(
                (n for n, (a, b) in pairs if a != b), min(len(open_frames), len(sample.stack))
            )
        yield from ({"ph": "E", "ts": _stamp(end)} for _ in open_frames[kept:])
        for frame in sample.stack[kept:]:
            at = {
                "ts": _stamp(max(end, sample.start)),
                "args": {"file": frame.file, "line": frame.line},
            }
            yield {"ph": "B", "name": frame.function, **at}
        open_frames, end = sample.stack, max(end, sample.end)


def _stamp(seconds: float) -> int:
    return max(0, round(seconds * _MICROSECONDS))


def _stacks(report: Report) -> Stacks:
    if not report.stacks:
        why = "A JSON report holds none." if report.window.samples else "None was sampled."
        raise UserError(f"There are no stacks to export. {report.stacks_problem or why}")
    return report.stacks


def _as_json(document: object) -> str:
    return msgspec.json.encode(document).decode() + "\n"
