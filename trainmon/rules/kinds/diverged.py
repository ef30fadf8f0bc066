"""The loss has been NaN or infinite in every reading, over many updates."""

from trainmon.analysis.learning import learning_of, updates_not_finite
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import changes_training
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.units import scalar, timespan

_FEWEST_READINGS = 5  # A few bad batches could account for fewer.
_FEWEST_UPDATES = 20
"""A GradScaler halves its scale of 65,536 at each step that it skips, so it skips 16 at most."""


def judge(summary: Summary) -> Claim | None:
    learning, updates = learning_of(summary), updates_not_finite(summary)
    loss = learning.loss
    if not (loss and loss.since) or loss.not_finite < _FEWEST_READINGS or updates < _FEWEST_UPDATES:
        return None
    evidence = [f"All of the last {loss.not_finite} readings of it were NaN or infinite."]
    if learning.learning_rate is not None:
        evidence.append(f"The learning rate is {scalar(learning.learning_rate)}.")
    lines = summary.trainer.hot("backward") if summary.trainer else []
    return Claim(
        kind="diverged",
        summary=f"The job trains on a loss that is not finite: {loss.name} has not been for "
        f"{timespan(loss.time - loss.since)}, or about {updates:,.0f} updates.",
        cost=1.0,
        location=lines[0].location if lines else None,
        evidence=evidence,
        advice=[
            "Copy the last checkpoint from before this to a safe place, lest the job overwrite it.",
            changes_training(
                "Resume from it with a lower learning rate or with gradient clipping, and check "
                "the data for NaN.",
                "Either changes the updates.",
            ),
        ],
        fails_in=0.0,
    )


RULE = Rule(title="The loss is not finite", judge=judge, rows=None, needs_steps=False)
