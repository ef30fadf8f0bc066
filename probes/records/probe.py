"""Reads the job's own records, on a thread of its own."""

import threading

from trainmon.probes.budget import Budget
from trainmon.probes.linux.target import Target
from trainmon.schema.records import Records


class RecordsProbe:
    def __init__(self, target: Target, stop: threading.Event, budget: Budget) -> None:
        self.latest: Records | None = None
