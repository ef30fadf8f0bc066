"""A synthetic report with everything that is known of a whole run."""

import math

from msgspec.structs import replace

from trainmon.schema.outlook import EarlierPoint, LossValue, MemoryRow
from trainmon.schema.pace import Run
from trainmon.schema.report import Location, Upcoming


def with_the_whole_run(report):
    """It has run for 3 h, and lost half of its speed after two of them."""
    rate = report.steps.per_second
    earlier = [
        EarlierPoint(
            seconds=60.0 * (minute - 180),
            steps_per_second=2 * rate if minute < 120 else rate,
            loss=0.4 + 2 * math.exp(-minute / 30),
            learning_rate=3e-4 * min(1, minute / 20),
        )
        for minute in range(180)
    ]
    return replace(
        report,
        earlier=earlier,
        history=[replace(each, loss=0.412, learning_rate=3e-4) for each in report.history],
        loss=LossValue("train_loss", 0.412, finite=True),
        learning_rate=3e-4,
        memory=MemoryRow(6_300_000_000, 16_000_000_000, bytes_per_second=200_000),
        run=Run(update=42_000, updates=100_000, seconds_left=14_400, seconds_allowed=18_000),
        upcoming=[
            Upcoming("validation", Location("/work/train.py", 88, "main"), 240, 2000),
            Upcoming("checkpoint", None, 900, 5000, length_seconds=12),
        ],
    )
