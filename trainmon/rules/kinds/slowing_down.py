"""The rate falls steadily, because one line takes ever longer."""

from trainmon.analysis.steps.decline import decline_of
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import Claim
from trainmon.units import milliseconds, number, timespan

_NOISE = 0.06  # Of a step's time. A steady job on a shared host drifts by about as much.


def judge(summary: Summary) -> Claim | None:
    # The longer the view, the more of the fall it holds.
    kept = summary.past.periods
    declines = map(decline_of, (kept, kept[-len(kept) // 4 :], summary.periods))
    decline = max(filter(None, declines), key=lambda each: each.now / each.before, default=None)
    if decline is None:
        return None
    location, cost = summary.code.location(decline.site), 1 - decline.before / decline.now
    # The line had grown before we came, so all its time may go.
    removed = max(cost, decline.site_now / decline.now - _NOISE)
    return Claim(
        kind="slowing_down",
        summary=f"The job fell from {number(1 / decline.before)} to {number(1 / decline.now)} "
        f"steps a second in {timespan(decline.seconds)}, as {location} takes ever longer.",
        cost=cost,
        margin=_NOISE,
        speedup=gain(summary, (cost + removed) / 2, (removed - cost) / 2 + _NOISE / 2),
        location=location,
        evidence=[
            f"That line took {milliseconds(1000 * decline.site_before)} a step, and now takes "
            f"{milliseconds(1000 * decline.site_now)}."
        ],
        advice=[
            f"Look for something that {location} works through and that grows with each step: a "
            "list or tensor that is appended to, a metric that is never reset, or a graph that is "
            "kept. Reset it, bound it, or detach what goes into it."
        ],
        taken_from=("costly_code",),
    )


RULE = Rule(
    title="The job is slowing down",
    judge=judge,
    causes=HOST_LIMITS,
)
