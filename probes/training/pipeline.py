"""Samples the stages of loading, in the trainer and in its workers.

That is done in looks of a few seconds: the first, the closer ones, and one now and then. A job that
has not been seen to load yet gets its look once it does.
"""

import math
import queue
import random
import threading
import time
from contextlib import suppress

from trainmon.probes.budget import CALM, Budget
from trainmon.probes.clock import now
from trainmon.probes.cpython.interpreter import Interpreter, find_interpreter
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.whole_stacks import WholeStacks
from trainmon.probes.guard import Repeated, drain
from trainmon.probes.linux.processes import Family
from trainmon.probes.linux.target import Target
from trainmon.probes.source.named_frames import NamedFrames
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.construction import Construction
from trainmon.probes.training.sightings import Sightings, reading_of
from trainmon.probes.training.stages import Sighting, Stages
from trainmon.schema.pipeline import PipelineReading
from trainmon.schema.progress import Progress
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import Tag

_FASTEST, _PART = 90, 0.85
"""Rounds a second, and what they may cost, in budgets of a calm watch."""
_LOOK, _LOOK_EVERY, _ENOUGH = 8.0, 600.0, 100
_SURVEY_EVERY, _PEEK_EVERY, _LONGEST_REST, _OPEN_AGAIN = 0.1, 1.0, 0.5, 4.0
_MOST_WORKERS, _MOST_THREADS, _TRIES = 2, 12, 4


class PipelineProbe:
    def __init__(
        self, target: Target, source: SourceReader, stop: threading.Event, budget: Budget
    ) -> None:
        self._target, self._source, self._budget = target, source, budget
        self._workers: list[Target] = []
        self._processes: dict[Target, _Process] = {}
        self._tried: dict[Target, float] = {}
        self._news: queue.SimpleQueue[tuple[float, int, Sighting]] = queue.SimpleQueue()
        self._sightings, self._count = Sightings(), 0
        self._reading: PipelineReading | None = None
        self._construction: Construction | None = None
        self._look, self._was_looking = 0, True
        self._own_look = self._last_look = -math.inf
        self._own_looks, self._cost = 0, 0.0
        Repeated("pipeline", self._step, stop)

    def follow(self, family: Family) -> None:
        self._workers = [Target(p.pid, p.started) for p in family.processes if p.role == "worker"]

    def take(self, progress: Progress) -> PipelineReading | None:
        self._sightings.follow(progress.counters)
        if news := drain(self._news):
            for each in news:
                self._sightings.add(*each)
            seen = self._sightings.of_training()
            self._count = len(seen)
            self._reading = reading_of(seen, self._construction) if seen else None
        return self._reading

    @property
    def places(self) -> list[Stack]:
        """The lines whose text the latest reading needs."""
        if (reading := self._reading) is None:
            return []
        lines = reading.built_at, reading.loader_built_at, reading.stages[0].built_at
        return [(each,) for each in lines if each]

    def _step(self) -> float:
        looking = self._budget.stage is not CALM or now() < self._own_look + _LOOK
        self._look += looking and not self._was_looking and self._count >= _ENOUGH
        self._was_looking = looking
        if not looking:
            return self._peek()
        self._last_look, before = now(), time.thread_time()
        seen = self._round()
        for each in seen:
            self._news.put((now(), self._look, each))
        if seen and self._construction is None and self._target in self._processes:
            with suppress(Unreadable):
                self._construction = self._processes[self._target].construction()
        affordable = _PART * self._budget.calm_total / self._budget.ranks
        # Capped: opening a process or parsing a file is done once.
        self._cost += (min(time.thread_time() - before, 0.004) - self._cost) / 8
        loads = any(each.has_loaded for each in self._processes.values())
        rest = max(1 / _FASTEST if loads else _SURVEY_EVERY / 2, self._cost / affordable)
        return min(_LONGEST_REST, rest) * random.uniform(0.5, 1.5)

    def _peek(self) -> float:
        """A loader that is hardly ever caught is given ever fewer looks."""
        wait = _LOOK_EVERY if self._count >= _ENOUGH else min(_LOOK_EVERY, 8**self._own_looks - 1)
        if now() >= self._last_look + wait and self._round():
            self._own_look, self._own_looks = now(), min(4, self._own_looks + 1)
            return 0.0
        return _PEEK_EVERY * random.uniform(0.5, 1.5)

    def _round(self) -> list[Sighting]:
        workers = self._workers
        self._processes = {
            t: p for t, p in self._processes.items() if t in (self._target, *workers)
        }
        self._tried = {t: at for t, at in self._tried.items() if t in (self._target, *workers)}
        # The latest are those of the loader that was started last.
        wanted = dict.fromkeys([self._target, *workers[: _MOST_WORKERS - 1], *workers[-1:]])
        opened = filter(None, map(self._open, wanted))
        return [sighting for process in opened for sighting in process.sample()]

    def _open(self, target: Target) -> "_Process | None":
        if target not in self._processes and now() >= self._tried.get(target, 0.0):
            self._tried[target] = now() + _OPEN_AGAIN
            # Checked after opening: by now the PID may belong to a stranger.
            if (interpreter := find_interpreter(target.pid)) and target.alive():
                most = _MOST_THREADS if target == self._target else 1
                self._processes[target] = _Process(interpreter, self._source, most)
        return self._processes.get(target)


class _Process:
    """Threads that were seen to load are read each time, and the others in turn."""

    def __init__(self, interpreter: Interpreter, source: SourceReader, most_threads: int) -> None:
        self._interpreter, self._source, self._most = interpreter, source, most_threads
        self._frames = NamedFrames(interpreter)
        self._stages = Stages(self._frames, self._tag_of)
        self._threads: list[int] = []
        self._loading: set[int] = set()
        self._whole = WholeStacks(self._frames)
        self._next_survey = self._next_list = 0.0

    @property
    def has_loaded(self) -> bool:
        return bool(self._loading)

    def construction(self) -> Construction:
        """It is kept for good, so it must not come from a stack that lost its outer frames."""
        stack = self._whole.of_thread(self._threads[0]) if self._threads else []
        if not stack:
            raise Unreadable
        return Construction(self._frames, stack, self._source)

    def sample(self) -> list[Sighting]:
        if now() >= self._next_list:
            self._next_list = now() + _PEEK_EVERY
            self._list_threads()
        threads = set(self._loading)
        if now() >= self._next_survey and self._threads:
            self._next_survey = now() + _SURVEY_EVERY / 2
            threads |= {self._threads[0], random.choice(self._threads)}
        seen = {thread: found for thread in threads if (found := self._sample(thread))}
        self._loading.update(seen)
        return list(seen.values())

    def _list_threads(self) -> None:
        self._frames.check_codes_again()
        with suppress(Unreadable):
            threads, half = self._interpreter.threads(), self._most // 2
            self._threads = threads[: self._most - half] + threads[self._most - half :][::-1][:half]
        self._loading &= set(self._threads)
        self._whole.keep_only(self._threads)

    def _sample(self, thread: int) -> Sighting | None:
        """Reads tear while Python code runs. Giving up at once would count against such stages."""
        for _ in range(_TRIES):
            with suppress(Unreadable):
                return self._stages.of_stack(self._whole.of_thread(thread))
        return None

    def _tag_of(self, frame: Frame) -> Tag | None:
        return self._source.tag_at(frame.file, frame.line)
