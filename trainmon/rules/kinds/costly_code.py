"""Code in the step, outside the model, that no other kind explains."""

from trainmon.analysis.ledger.bookings import Doing, by_stack, total
from trainmon.analysis.stacks.profile import hot_lines
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.recurring import rhythm
from trainmon.rules.rule import TRAINER_LIMITS, Rule
from trainmon.rules.support import (
    WORTH_ADDING,
    Claim,
    capped_by_gpu,
    gpu_evidence,
    line_shares,
    where,
)
from trainmon.units import milliseconds, percent

_WORDS: dict[Doing | None, tuple[str, str]] = {
    "child": (
        "waits for a child process",
        "Run the command at {line} rarely or not at all, or start it once and read it later.",
    ),
    "peer": (
        "waits for a server",
        "Make the request at {line} less often, or from a background thread.",
    ),
    "lock": (
        "waits for a lock or another thread",
        "Do not wait at {line} in every step: collect the result in a later step.",
    ),
    "sleep": ("sleeps", "Take the sleep at {line} out, or shorten it."),
    "storage": ("waits for storage", "Read or write less at {line}, or do that less often."),
    "copy": ("copies", "Copy less often at {line}, or update one copy in place."),
    "python": ("runs Python", "Make {line} cheaper, or run it less often."),
    "native": (
        "computes natively",
        "If only a log needs {line}, run it less often or on less data, such as once in 100 steps.",
    ),
}
_MAKING_INPUTS = (
    "Make {line} cheaper. What is the same each time can be computed once, and what does not use "
    "the model can move to DataLoader workers."
)


def judge(summary: Summary) -> Claim | None:
    trainer, ledger = summary.trainer, summary.ledger
    if trainer is None or (summary.gpu.computing and summary.gpu.idle is None):
        return None  # An unseen GPU may be busy all the while.
    entries = [each for each in ledger.recurring("costly_code") if each.cost >= WORTH_ADDING]
    # Python loops have a remedy of their own.
    rows = [row for each in entries for row in each.bookings if not row.work]
    if not (lines := hot_lines(by_stack(rows), trainer.code)):
        return None
    largest = max(entries, key=lambda each: total(row for row in each.bookings if not row.work))
    share, first, doing = total(rows), lines[0], largest.bookings[0].doing
    # The window's GPU load says nothing of a pause that lies mostly outside it.
    is_rare = largest.outlasts(summary.seconds)
    cost = share if is_rare else capped_by_gpu(summary, share)
    margin = largest.margin if largest.cost > share / 2 else trainer.margin(share)
    does, advice = _WORDS[doing]
    makes_inputs = total(row for row in rows if row.feeds_backward) > share / 2
    if makes_inputs and doing in ("native", "python", "copy"):
        advice = _MAKING_INPUTS
    evidence = line_shares(lines, "the trainer's time")
    if ledger.rate:
        evidence.append(f"That is {milliseconds(1000 * share / ledger.rate)} per step.")
    named = [hot for hot in lines[:3] if hot.share >= first.share / 3]
    own_cost = cost * sum(hot.share for hot in named) / share
    text = advice.format(line=" and ".join(str(hot.location) for hot in named))
    by = gain(summary, own_cost, margin, workers_bound=True, gpu_bound=not is_rare)
    return Claim(
        kind="costly_code",
        summary=f"Outside the model, the trainer {does} for {percent(share)} of the time, in "
        f"{where(first)}{rhythm(summary, largest)}.",
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, workers_bound=True, gpu_bound=not is_rare),
        location=first.location,
        evidence=evidence + gpu_evidence(summary),
        advice=[edit(text, first.location, narrowed(summary, by))],
    )


RULE = Rule(
    title="Costly code outside the model",
    judge=judge,
    rows=None,
    phases=("other",),
    pause="code outside the model",
    causes=TRAINER_LIMITS,
)
