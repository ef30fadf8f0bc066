"""What a report takes from the job's own records."""

from statistics import fmean

from msgspec.structs import replace

from trainmon.analysis.ledger.accounts import Account
from trainmon.analysis.records.pauses import Earlier, usual_lengths, usual_period
from trainmon.analysis.records.speed import speed_change, steps_per_logged_step
from trainmon.analysis.summary import Summary
from trainmon.rules.support import WORTH_ACTING
from trainmon.schema.outlook import EarlierPoint, LossValue
from trainmon.schema.report import Event
from trainmon.units import number, percent, rounded, timespan


def earlier_points(summary: Summary) -> list[EarlierPoint]:
    """The speed is left out where it is not known what the log's steps count."""
    if (earlier := summary.earlier) is None:
        return []
    marks = earlier.timeline.marks
    unit = steps_per_logged_step(marks, summary.pace)
    # A replay may start at any tick, but the records were read as the recording began.
    began = min(summary.past.began, summary.ticks[0].time, earlier.read_at) + earlier.ahead
    return [
        EarlierPoint(
            seconds=round(each.wall_time - began, 1),
            steps_per_second=rounded(each.rate * unit) if each.rate and unit else None,
            loss=each.loss,
            learning_rate=each.learning_rate,
        )
        for each in marks
        if each.wall_time < began
    ]


def with_logged_events(summary: Summary, events: list[Event]) -> list[Event]:
    """Marks those of the ledger's events that rest on the records."""

    def is_logged(event: Event) -> bool:
        entry = summary.ledger.entries.get(Account(event.kind))
        return entry is not None and any(each.is_logged for each in entry.episodes)

    return [replace(each, source="log") if is_logged(each) else each for each in events]


def logged_learning(summary: Summary) -> tuple[LossValue | None, float | None]:
    """The latest loss and learning rate, for a job whose own cannot be read from its memory."""
    records = next((tick.records for tick in reversed(summary.ticks) if tick.records), None)
    return (records.loss, records.learning_rate) if records else (None, None)


def notes_on_the_past(summary: Summary) -> list[str]:
    """What the records show, but what supports no finding."""
    if (earlier := summary.earlier) is None:
        return []
    return list(filter(None, [_changed_speed(summary, earlier), _slow_saves(summary, earlier)]))


def _changed_speed(summary: Summary, earlier: Earlier) -> str | None:
    if (change := speed_change(earlier.timeline)) is None:
        return None
    ago = timespan(summary.ticks[-1].time + earlier.ahead - change.wall_time)
    slowed = change.after < change.before
    how = percent(abs(change.after / change.before - 1))
    sentence = f"It used to be {'faster' if slowed else 'slower'}: by its own log, its speed "
    sentence += f"{'fell' if slowed else 'rose'} by {how} about {ago} ago"
    if unit := steps_per_logged_step(earlier.timeline.marks, summary.pace):
        sentence += (
            f", from {number(unit * change.before)} to {number(unit * change.after)} steps/s"
        )
    return f"{sentence}."


def _slow_saves(summary: Summary, earlier: Earlier) -> str | None:
    logged = earlier.pauses("checkpoint")
    if logged is None or Account("checkpoint") in summary.ledger.entries:
        return None
    length, period = fmean(usual_lengths(logged.episodes)), usual_period(logged.episodes)
    if logged.stop_training or not period or length < WORTH_ACTING * period:
        return None
    return (
        f"By their files, a checkpoint takes {timespan(length)} to write, every "
        f"{timespan(period)}. That is {percent(length / period)} of the time, unless it is "
        "written in the background."
    )
