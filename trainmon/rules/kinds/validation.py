"""Training stops again and again to evaluate."""

from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.stacks.single_items import single_items
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import dialect_of, edit
from trainmon.rules.batching import batch_the_loop
from trainmon.rules.pause_advice import gain_of, less_often, times_too_costly
from trainmon.rules.recurring import pause_claim, recurring
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.schema.report import Action

_TOLERABLE = 0.05  # Of the time: half of what would be a finding again.


def judge(summary: Summary) -> Claim | None:
    entry = recurring(summary, "validation")
    if entry is None:
        return None
    return pause_claim(
        summary,
        "validation",
        entry,
        subject="Validation",
        uses_gpu=True,
        advice=[
            less_often(summary, entry, "validation", _TOLERABLE),
            *_in_batches(summary, entry),
            _on_a_subset(summary, entry),
        ],
    )


def _in_batches(summary: Summary, entry: Entry) -> list[Action]:
    trainer = summary.trainer
    loop = trainer and single_items(
        trainer, trainer.within("validation"), summary.ticks, summary.pace
    )
    if not (loop and entry.share):
        return []
    cost = entry.cost * min(1.0, loop.share / entry.share)
    return [batch_the_loop(summary, loop, cost, entry.margin, trains=False)]


def _on_a_subset(summary: Summary, entry: Entry) -> Action:
    times = times_too_costly(entry, _TOLERABLE)
    text = f"Or validate on 1/{times} of the data, and keep slow metrics for the end."
    decides = summary.setup.counts_validations or dialect_of(summary).reacts_to_validation
    price = "The metric is then noisier" + (", and so is what decides by it." if decides else ".")
    return edit(
        text, None, gain_of(summary, entry, times), "training" if decides else "none", price
    )


RULE = Rule(
    title="Frequent validation",
    judge=judge,
    rows=None,
    phases=("validation",),
    pause="validation",
)
