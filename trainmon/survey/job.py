"""What is known of one job between its looks."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from trainmon.assembly.top import Outcome, gpus_of, unjudged_row, with_outcome
from trainmon.probes.budget import LONGEST_DENSE
from trainmon.probes.clock import cpu_time_of, now
from trainmon.probes.host_reader import HostReader
from trainmon.probes.ranks.lister import ListedJob
from trainmon.schema.gpu import Gpu
from trainmon.schema.top import TopRow
from trainmon.sources.live import STUCK
from trainmon.survey.turns import Turn
from trainmon.survey.visit import Visit

_USUAL_LONGEST = 20.0  # Seconds. Other jobs wait meanwhile.
_LONGER = 3  # Times, for a job whose steps or pauses were too long for its last look.
_READINGS = 5  # They span about as long as a look.
_OTHER_LOAD = 0.25  # As for a closer look in a single watch.
_IDLE = 0.005  # Cores. Twice next to nothing is no change.
_START_IS_PAST = 600.0  # Seconds. What is still `starting` then may never train.
_HANGS = Outcome("unknown", STUCK)


class _Activity(NamedTuple):
    """Signs that cost next to nothing to read."""

    cores: float
    gpu_load: float | None

    def differs_from(self, other: "_Activity") -> bool:
        less, more = sorted((self.cores, other.cores))
        if more > max(_IDLE, 2 * less):
            return True
        if self.gpu_load is None or other.gpu_load is None:
            return False
        return abs(self.gpu_load - other.gpu_load) > _OTHER_LOAD


class SurveyedJob(Turn):
    def __init__(self, listed: ListedJob, is_of_the_first_round: bool) -> None:
        super().__init__(since=now(), is_of_the_first_round=is_of_the_first_round)
        self.listed = listed
        self.visit: Visit | None = None
        self._outcome: Outcome | None = None
        self._longest = _USUAL_LONGEST
        self._cpu_times: deque[tuple[float, float]] = deque(maxlen=_READINGS)
        self._at_the_look: _Activity | None = None
        self._is_doubted = False

    @property
    def is_being_looked_at(self) -> bool:
        """A look that hangs does not count, so that it holds up no other."""
        return self.visit is not None and self._outcome is not _HANGS

    def look(self, host: HostReader, on_end: Callable[[], object]) -> None:
        self.visit = Visit(self.listed.row.pid, host, self._longest, on_end)

    def take_outcome(self) -> None:
        if (visit := self.visit) is None:
            return
        if visit.outcome:
            self.visit, self._outcome = None, visit.outcome
            self._at_the_look, self._is_doubted = None, False
            self.end_look(now(), visit.left_a_read)
            if visit.wants_longer and visit.outcome.verdict == "unknown":
                self._longest = min(LONGEST_DENSE, _LONGER * self._longest)
        elif visit.is_stuck:
            self._outcome = _HANGS
            self.end_look(now())

    def expect_a_change(self) -> None:
        self._is_doubted = True

    def row(self, host: str, gpus: Sequence[Gpu]) -> TopRow:
        job, family, slurm_job = self.listed
        row = unjudged_row(job, host, slurm_job)
        row = replace(row, gpus=gpus_of(job, family, self._outcome, gpus))
        return with_outcome(row, self._outcome, now() - self.since) if self._outcome else row

    def notice_changes(self, row: TopRow) -> None:
        """Compares what the job does now with what it did during its last look."""
        used = sum(cpu_time_of(pid) or 0.0 for pid in row.trainers)
        self._cpu_times.append((now(), used))
        then, used_then = self._cpu_times[0]
        if (seconds := now() - then) < 1:
            return
        activity = _Activity((used - used_then) / seconds, row.gpu_load)
        self._at_the_look = self._at_the_look or activity
        is_starting = row.verdict == "starting" and row.seconds < _START_IS_PAST
        differs = activity.differs_from(self._at_the_look)
        self.has_changed = differs or is_starting or self._is_doubted
