"""One look at one job: a short snapshot, on a thread of its own."""

import gc
import logging
import threading
from collections.abc import Callable

from trainmon.assembly.top import Outcome, outcome_of
from trainmon.errors import UserError
from trainmon.probes.budget import Budget
from trainmon.probes.clock import now
from trainmon.probes.guard import explain, went_unanswered
from trainmon.probes.host_reader import HostReader
from trainmon.session.patience import until_it_can_judge
from trainmon.session.watch import Watch
from trainmon.sources.live import LiveSource

_log = logging.getLogger(__name__)
_STUCK_AFTER = 15.0  # Seconds without a tick. Finding a wrapper's trainer takes up to a few.


class Visit:
    """It begins at once, takes `longest` seconds at most, and then calls `on_end`."""

    def __init__(
        self, pid: int, host: HostReader, longest: float, on_end: Callable[[], object]
    ) -> None:
        self.outcome: Outcome | None = None
        self.wants_longer = False
        self.left_a_read = False
        """A probe's thread still waits for something of this job's, such as a dead mount."""
        self._pid, self._host, self._longest, self._on_end = pid, host, longest, on_end
        self._heard, self._stopped = now(), False
        threading.Thread(target=self._run, name="look", daemon=True).start()

    @property
    def is_stuck(self) -> bool:
        return self.outcome is None and now() - self._heard > _STUCK_AFTER

    def stop(self) -> None:
        self._stopped = True

    def _run(self) -> None:
        try:
            self.outcome = self._look()
        except UserError as error:
            self.outcome = Outcome("unknown", str(error))
        except Exception as error:  # One odd job must not end the table of all.
            _log.debug("Looking at a job failed", exc_info=True)
            self.outcome = Outcome("unknown", explain("the job", error))
        self._on_end()

    def _look(self) -> Outcome:
        gc.collect()  # The probes of earlier looks refer to each other, and hold files open.
        budget, watch = Budget(dense=True), Watch()
        source = LiveSource(self._pid, self._longest, named=False, budget=budget, host=self._host)
        for tick in until_it_can_judge(source, watch, tell=self._note_the_lack):
            watch.add(tick)
            self._heard = now()
            if self._stopped:
                source.stop()
        report = watch.report()
        self.wants_longer = self.wants_longer and watch.lacks_evidence() is not None
        self.left_a_read = any(went_unanswered(e) for e in report.missing if e.source != "gpu")
        return outcome_of(report)

    def _note_the_lack(self, _why: str) -> None:
        self.wants_longer = True
