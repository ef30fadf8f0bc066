"""Phrases about the whole run: its past, its progress, the next pause, the loss and memory."""

from collections.abc import Callable, Sequence
from statistics import median

from trainmon.schema.outlook import EarlierPoint, LossValue, MemoryRow
from trainmon.schema.pace import Run
from trainmon.schema.report import Kind, Report, Upcoming
from trainmon.units import number, scalar, size, timespan

_VERBS: dict[Kind, str] = {
    "validation": "validates",
    "checkpoint": "saves",
    "logging": "logs",
    "worker_restart": "restarts its workers",
    "epoch_start": "starts an epoch",
    "gc": "collects garbage",
    "recompile": "recompiles",
}
_LEAST_CHANGE = 1e6  # Bytes. Less than this in an hour is steady, and in a minute is slow.
_ENDS = 10  # The first and last tenth of the records stand for their ends, as one point is noisy.


def so_far(unit: str, done: int, planned: int | None) -> str:
    return f"{unit} {done:,}" + (f" of {planned:,}" if planned else "")


def run_counts(run: Run) -> list[str]:
    counts = (("epoch", run.epoch, run.epochs), ("update", run.update, run.updates))
    return [so_far(unit, done, planned) for unit, done, planned in counts if done is not None]


def run_times(run: Run) -> list[str]:
    times = (("left", run.seconds_left), ("allowed", run.seconds_allowed))
    return [f"{timespan(max(0, time))} {word}" for word, time in times if time is not None]


def share_done(report: Report) -> float | None:
    """Of the whole run, by its updates or else by its epochs."""
    run, epoch = report.run, report.epoch
    if run and run.updates and run.update is not None:
        return min(1.0, run.update / run.updates)
    if run and run.epochs and run.epoch:
        within = epoch.step / epoch.steps if epoch and epoch.step and epoch.steps else 0.0
        return min(1.0, (run.epoch - 1 + within) / run.epochs)
    return None


def pause(coming: Upcoming, place: str | None = None) -> str:
    """As in "validates at train.py:88 in 4 min, every 2,000 steps". `place` words its line."""
    text = _VERBS.get(coming.kind, "pauses")
    if coming.location:
        text += f" at {place or coming.location}"
    text += f" in {timespan(coming.seconds)}" if coming.seconds >= 1 else " about now"
    if steps := coming.period_steps:
        text += ", every step" if steps == 1 else f", every {steps:,} steps"
    if coming.length_seconds:
        text += f", for {timespan(coming.length_seconds)}"
    return text


def pauses(report: Report) -> list[tuple[str, str]]:
    return [("Then" if at else "Next", pause(each)) for at, each in enumerate(report.upcoming)]


def loss_figure(loss: LossValue) -> str:
    return scalar(loss.value) if loss.finite else "not finite"


def learning(report: Report) -> list[tuple[str, str]]:
    loss, rate = report.loss, report.learning_rate
    if loss is None:
        return [] if rate is None else [("Loss", f"unknown; learning rate {scalar(rate)}")]
    text = loss_figure(loss)
    if loss.name != "loss":
        text += f" ({loss.name})"
    return [("Loss", text if rate is None else f"{text}; learning rate {scalar(rate)}")]


def memory(row: MemoryRow) -> str:
    text = size(row.used_bytes)
    if row.limit_bytes is not None:
        text += f" of {size(row.limit_bytes)}"
    return text if row.bytes_per_second is None else f"{text}, {_trend(row.bytes_per_second)}"


def _trend(bytes_per_second: float) -> str:
    direction = "growing" if bytes_per_second > 0 else "shrinking"
    for unit, seconds in (("min", 60), ("h", 3600)):
        if (change := abs(bytes_per_second) * seconds) >= _LEAST_CHANGE:
            return f"{direction} {size(change)}/{unit}"
    return "steady"


def past(report: Report) -> list[tuple[str, str]]:
    """What the charts show of the time before watching, for the formats that have none."""
    points = [each for each in report.earlier if each.seconds < 0]
    if not points:
        return []
    parts = [f"the job's records begin {timespan(-points[0].seconds)} before watching"]
    if rates := _change(points, lambda each: each.steps_per_second, number):
        parts.append(f"steps/s {rates}")
    if losses := _change(points, lambda each: each.loss, scalar):
        parts.append(f"loss {losses}")
    return [("Earlier", "; ".join(parts))]


def _change(
    points: Sequence[EarlierPoint],
    value_of: Callable[[EarlierPoint], float | None],
    words: Callable[[float], str],
) -> str:
    values = [value for value in map(value_of, points) if value is not None]
    if not values:
        return ""
    count = max(1, len(values) // _ENDS)
    first, last = words(median(values[:count])), words(median(values[-count:]))
    return first if first == last else f"from {first} to {last}"
