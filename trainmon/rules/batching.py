"""Advice on a loop that calls the model on one item at a time."""

from trainmon.analysis.stacks.single_items import SingleItems
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit
from trainmon.rules.gain import gain, narrowed
from trainmon.schema.report import Action
from trainmon.schema.samples import Frame

BATCHING_REMOVES = 0.8  # Of the loop. The arithmetic itself stays.


def batch_the_loop(
    summary: Summary, loop: SingleItems, cost: float, margin: float, trains: bool
) -> Action:
    at = summary.code.location(Frame(loop.at.file, loop.at.loop.line, loop.at.function))
    text = f"Batch the loop at {at}, which calls the model on one item at a time."
    by = narrowed(summary, gain(summary, cost, margin, removable=BATCHING_REMOVES))
    model = summary.model.reading if summary.model else None
    if trains and (model is None or "batch statistics" in model.traits):
        price = "Any batch normalisation then mixes the items' statistics."
        return edit(text, at, by, "training", price)
    return edit(text, at, by, "numerics", "It takes more memory, and the last bits may differ.")
