"""What a verdict does not cover, and what watching on would add."""

import math

from trainmon.analysis.learning import learning_of
from trainmon.analysis.outlook import in_the_long_run, under_way, unmeasured, upcoming_of
from trainmon.analysis.summary import Summary
from trainmon.schema.report import Kind, Upcoming
from trainmon.units import percent, timespan

_START_IS_PAST = 600.0  # Seconds. In a younger job, the start-up explains the missing time.
_WORTH_SAYING = 0.2  # The estimate was off by 19 points in a job that never paused.
_NEAR = 80.0  # Seconds. Somebody is waiting for this snapshot, and the pause itself must fit.
_ROOM, _PAUSE = 1.2, 120.0  # For the error in a pause's time, and the seconds that it may take.
_DOES: dict[Kind, str] = {
    "validation": "validates",
    "checkpoint": "saves",
    "logging": "logs",
    "worker_restart": "starts new workers",
}


def not_checked(summary: Summary) -> str:
    unchecked = ["kernel efficiency", "batch size"]
    if (model := summary.model) is None:
        unchecked += ["padding", "the model's settings"]
    elif model.padding is None and model.reading.tokens:
        unchecked.append("padding")
    is_known = summary.ledger.recurring("validation") or upcoming_of(summary)
    pauses = "other rare pauses" if is_known else "rarer pauses such as validation"
    sentence = f"Not checked: {', '.join(unchecked)}, and {pauses}."
    parts = sentence, not_measured(summary), _not_finite(summary), _before_we_came(summary)
    return " ".join(filter(None, parts))


def not_measured(summary: Summary) -> str | None:
    """The next pause of unknown length, and the command that would time it."""
    for pause in unmeasured(summary)[:1]:
        minutes = math.ceil((_ROOM * pause.seconds + _PAUSE) / 60)
        command = f"trainmon snapshot {summary.ticks[-1].job.pid} --duration {minutes}m"
        return f"Not measured: it {_comes(pause)}. `{command}` would time that."
    return None


def awaited(summary: Summary, is_healthy: bool) -> str | None:
    """Why watching on for a little would change what is known."""
    if kind := under_way(summary):
        return f"The job {_DOES.get(kind, 'pauses')} now."
    if not_finite := _not_finite(summary):
        return not_finite
    waited = summary.ticks[-1].time - summary.ticks[0].time
    for pause in unmeasured(summary):
        # Beside a finding, only what is often long is worth somebody's wait.
        matters = is_healthy or pause.kind in ("validation", "checkpoint")
        if matters and waited + pause.seconds <= _NEAR:
            return f"The job {_comes(pause)}."
    return _epoch_end(summary) if is_healthy else None


def _comes(pause: Upcoming) -> str:
    at = f" at {pause.location}" if pause.location else ""
    return f"{_DOES.get(pause.kind, 'pauses')}{at} in {timespan(pause.seconds)}"


def _not_finite(summary: Summary) -> str | None:
    loss = learning_of(summary).loss
    return f"Its {loss.name} was not finite when last read." if loss and loss.not_finite else None


def _epoch_end(summary: Summary) -> str | None:
    """The source may not show what happens then. The next must come soon too, for a period."""
    epoch, count = summary.pace.epoch, summary.pace.count
    if not (epoch and epoch.seconds and count):
        return None
    has_ended = count.restarts or count.steps > (epoch.step or epoch.steps) + 1
    if has_ended or (epoch.seconds_left or 0.0) + epoch.seconds > _NEAR:
        return None
    return "No stall so far, but the epoch ends soon, and many jobs validate or save then."


def _before_we_came(summary: Summary) -> str:
    """The job's age and its count of updates show time that it lost while nobody watched.

    A resumed run counts too many updates, which can only hide such time.
    """
    last, run, steps = summary.ticks[-1], summary.pace.run, summary.pace.steps
    if not (last.trainer and run and run.update and steps and steps.per_second):
        return ""
    age = last.time - last.trainer.started
    if age < _START_IS_PAST:
        return ""
    needed = run.update / (steps.updates_per_second or steps.per_second)
    elsewhere = 1 - (in_the_long_run(summary, needed) or needed) / age
    if elsewhere < _WORTH_SAYING:
        return ""
    return (
        f"At this speed its {run.update:,} updates leave {percent(elsewhere)} of its "
        f"{timespan(age)} unexplained. Unless that was start-up, record for longer to find it."
    )
