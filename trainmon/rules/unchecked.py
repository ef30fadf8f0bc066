"""What a healthy verdict does not cover."""

from trainmon.analysis.summary import Summary
from trainmon.units import percent, timespan

_START_IS_PAST = 600.0  # Seconds. In a younger job, the start-up explains the missing time.
_WORTH_SAYING = 0.2  # The estimate was off by 19 points in a job that never paused.
_TWO_ENDS_WITHIN = 80.0  # Seconds. Somebody is waiting for this snapshot.


def not_checked(summary: Summary) -> str:
    unchecked = ["kernel efficiency", "batch size"]
    if (model := summary.model) is None:
        unchecked += ["padding", "the model's settings"]
    elif model.padding is None and model.reading.tokens:
        unchecked.append("padding")
    sentence = f"Not checked: {', '.join(unchecked)}, and rarer pauses such as validation."
    return sentence + _before_we_came(summary)


def awaited_epoch_end(summary: Summary) -> str | None:
    """Worth waiting for only if the next one comes soon too, to show that a pause recurs."""
    epoch, count = summary.pace.epoch, summary.pace.count
    if not (epoch and epoch.seconds and count):
        return None
    has_ended = count.restarts or count.steps > (epoch.step or epoch.steps) + 1
    if has_ended or (epoch.seconds_left or 0.0) + epoch.seconds > _TWO_ENDS_WITHIN:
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
    elsewhere = 1 - run.update / (steps.updates_per_second or steps.per_second) / age
    if elsewhere < _WORTH_SAYING:
        return ""
    return (
        f" At this speed its {run.update:,} updates leave {percent(elsewhere)} of its "
        f"{timespan(age)} unexplained. Unless that was start-up, record for longer to find it."
    )
