"""Polls the job's loop counters in its memory, several times a second."""

import queue
import random
import threading
import time
from collections import deque
from contextlib import suppress

from trainmon.origin import origin_of
from trainmon.probes.budget import Budget
from trainmon.probes.clock import now
from trainmon.probes.cpython.census import Census
from trainmon.probes.cpython.frames import CodeObject
from trainmon.probes.cpython.interpreter import Interpreter, find_interpreter
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.cpython.whole_stacks import WholeStacks
from trainmon.probes.guard import Repeated, drain
from trainmon.probes.linux.target import Target
from trainmon.probes.source.named_frames import NamedFrames
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.counters import Counters, ThreadLoops
from trainmon.probes.training.histories import Histories
from trainmon.probes.training.learning import LossReader
from trainmon.probes.training.requests import Requests
from trainmon.probes.training.setups import Moment, SetupReader
from trainmon.probes.training.tensors import Tensors
from trainmon.probes.training.thread import TrainingThread
from trainmon.probes.training.updates import Updates
from trainmon.schema.learning import Learning
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.setup import Setup

_SURVEY_EVERY, _SURVEY_PART = 2.0, 0.0003
_LONGEST_WITHOUT_A_SURVEY = 30.0
_STEADY_FOR = 120.0
_WARM_UP, _LOOK_AGAIN = 2.0, 2.0
_SLOWEST_READING = 0.25
_TRIES = 6
_LOSS_EVERY = 0.8  # Seconds. A tick holds one reading.
_WITHOUT_BACKWARD = 2.0  # Seconds. On a GPU, it may be too brief ever to be caught.
_STILL_FOR = 2.0
_MOST_THREADS, _MOST_COUNTERS = 3, 16
_LEARNING = ("torch/autograd/__init__.py", "backward"), ("torch/optim/optimizer.py", "wrapper")


class ProgressProbe:
    def __init__(
        self, target: Target, source: SourceReader, stop: threading.Event, budget: Budget
    ) -> None:
        self._target, self._source, self._budget = target, source, budget
        self._began = now()
        self._poller: _Poller | None = None
        self._costs: deque[float] = deque([0.0] * 3, maxlen=8)  # The first few parse files.
        self._readings: queue.SimpleQueue[CounterReading] = queue.SimpleQueue()
        self._collector: queue.SimpleQueue[tuple[float, bool]] = queue.SimpleQueue()
        self._warm = threading.Event()
        self.setup: Setup | None = None
        self.learning: Learning | None = None
        Repeated("progress", self._poll, stop)

    def warm_up(self) -> None:
        """The first reading parses the job's files. The window must not open without counters."""
        self._warm.wait(max(0.0, self._began + _WARM_UP - now()))

    @property
    def training_thread(self) -> int | None:
        """The kernel's id, as the job knows it, of a thread that trains in the main one's place."""
        return poller.training.native_id if (poller := self._poller) else None

    def take(self) -> Progress:
        readings = drain(self._readings)
        # Of a run of equal readings, the first and the last say it all.
        shown = [None, *(each.counters for each in readings), None]
        changing = (not shown[i] == shown[i + 1] == shown[i + 2] for i in range(len(readings)))
        polls, poller = drain(self._collector), self._poller
        return Progress(
            counters=tuple(each for each, kept in zip(readings, changing, strict=True) if kept),
            peer=poller.peer if poller else None,
            polls=len(polls),
            collecting=tuple(moment for moment, collects in polls if collects),
        )

    def _poll(self) -> float:
        try:
            return self._read()
        finally:
            self._warm.set()

    def _read(self) -> float:
        if self._poller is None:
            interpreter = find_interpreter(self._target.pid)
            # Checked after opening: by now the PID may belong to a stranger.
            if interpreter is None or not self._target.alive():
                return max(_LOOK_AGAIN, (now() - self._began) / 4)
            self._poller = _Poller(interpreter, self._source)
        started, cpu_time = now(), time.thread_time()
        with suppress(Unreadable):
            self._collector.put((round(started, 3), self._poller.interpreter.is_collecting()))
        try:
            counters = self._poller.read()
        except Unreadable:
            if not self._poller.has_threads():  # It has ended, or become another program.
                self._poller = None
        else:
            if now() - started > _SLOWEST_READING:  # It parsed a file, or lost the core.
                return self._rest(time.thread_time() - cpu_time) / 4
            self._readings.put(CounterReading(round((started + now()) / 2, 4), counters))
            self._warm.set()
            if moment := self._poller.take_moment():
                self.learning = self._poller.look_at_learning(moment) or self.learning
                self.setup = self._poller.setups.look(moment) or self.setup
        return self._rest(time.thread_time() - cpu_time)

    def _rest(self, cost: float) -> float:
        # Not the mean: the dear readings parsed a file, which is done once and for all probes.
        self._costs.append(cost)
        usual = sorted(self._costs)[len(self._costs) // 3]
        # Uneven rests expose a counter that wraps between readings.
        steady = self._poller is not None and self._poller.is_steady
        return self._budget.polling_rest(usual, steady) * random.uniform(0.6, 1.4)


class _Poller:
    def __init__(self, interpreter: Interpreter, source: SourceReader) -> None:
        self.interpreter = interpreter
        self._frames = NamedFrames(interpreter)
        tensors = Tensors(interpreter.objects)
        self._counters = Counters(self._frames, source, tensors)
        self._updates = Updates(interpreter.objects, tensors)
        self._requests = Requests(interpreter.objects)
        self.training = TrainingThread(interpreter.objects)
        self.peer: str | None = None
        self._steps: list[LoopCounter] = []
        self._next_look_for_a_peer = 0.0
        self._followed: list[int] = []
        self._whole = WholeStacks(self._frames)
        self._next_survey = 0.0
        self._next_check = self._steady_from = 0.0
        self._histories = Histories()
        self._census = Census(self._frames)
        self.setups = SetupReader(self._frames, tensors, source)
        self._losses = LossReader(interpreter.objects, tensors, source)
        self._learning, self._loss_due = Learning(), now()
        self._moment: Moment | None = None

    @property
    def is_steady(self) -> bool:
        return now() >= self._steady_from

    def has_threads(self) -> bool:
        with suppress(Unreadable):
            return bool(self.interpreter.threads())
        return False

    def read(self) -> tuple[LoopCounter, ...]:
        first = not self._next_survey
        if now() >= self._next_check:
            self._next_check = now() + _SURVEY_EVERY
            self._frames.check_codes_again()
        if now() >= self._next_survey:
            self._survey()
        if not self._followed:
            raise Unreadable
        changes = self._histories.changes
        found: list[LoopCounter] = []
        stacks, threads = [], []
        for thread in self._followed:
            try:
                stack = self._stack(thread)
            except Unreadable:
                self._next_survey = min(self._next_survey, now() + _SURVEY_EVERY / 8)
                raise
            learning = _is_learning(stack)
            loops = self._counters.of_stack(stack, learning or first)
            counters = loops.counters[:_MOST_COUNTERS]
            stacks.append(stack)
            threads.append(loops)
            if learning or loops.trains:
                self._moment = Moment(stack, loops.loader, learning)
                self.training.saw_training(thread, stack, is_main=thread == self._followed[0])
            # Looked at twice, lest the job has gone on to validate while we read its counters.
            news = learning and not all(map(self._histories.knows_to_learn, counters))
            learning = news and _is_learning(self._stack(thread))
            found += (self._histories.add(each, learning) for each in counters)
        if changes and self._histories.changes > changes:
            self._steady_from = now() + _STEADY_FOR
        self._updates.look_in(stacks)
        found += (each for loops in threads for each in loops.of_the_run)
        found += self._updates.counters()
        self._look_for_a_peer(found, next((t for t in threads if t.trains), threads[0]))
        return tuple(found)

    def take_moment(self) -> Moment | None:
        """That of the reading just made, if its stack is in a training loop."""
        moment, self._moment = self._moment, None
        return moment

    def look_at_learning(self, moment: Moment) -> Learning | None:
        """Best in backward: at other times, a validation may have reused the loss's variable."""
        if now() < self._loss_due + (0.0 if moment.is_learning else _WITHOUT_BACKWARD):
            return None
        loss, rate = self._losses.read(moment.stack), self._updates.learning_rate()
        self._loss_due = now() + _LOSS_EVERY
        self._learning = Learning(loss or self._learning.loss, rate)
        return self._learning

    def _look_for_a_peer(self, counters: list[LoopCounter], loops: ThreadLoops) -> None:
        steps = [each for each in counters if each.learns or each.loader or not each.file]
        if steps != self._steps:
            self._steps, self.peer, self._next_look_for_a_peer = steps, None, now() + _STILL_FOR
        elif loops.requesting and now() >= self._next_look_for_a_peer:
            self._next_look_for_a_peer = now() + _STILL_FOR
            with suppress(Unreadable):
                self.peer = self._requests.peer(loops.requesting) or self.peer

    def _survey(self) -> None:
        """Picks the threads to poll: the main one, and others that run the user's code."""
        cpu_time = time.thread_time()
        threads = self._census.notable(living := self.interpreter.threads())
        self.training.keep_if_among(living)
        self._whole.keep_only(threads)
        ranks = {}
        for thread in threads[1:]:
            with suppress(Unreadable):
                files = [code.file for _, code in self._stack(thread)]
                if any(origin_of(file) == "user" for file in files):
                    ranks[thread] = any("/torch/nn/" in f or "/autograd/" in f for f in files)
        # One that was once in the model keeps its place.
        others = sorted(ranks, key=lambda each: (not ranks[each], each not in self._followed))
        self._followed = [*threads[:1], *others][:_MOST_THREADS]
        # A thread that trains may be yet to start.
        part = _SURVEY_PART if self._histories.has_seen_learning else 8 * _SURVEY_PART
        affordable = min(_LONGEST_WITHOUT_A_SURVEY, (time.thread_time() - cpu_time) / part)
        self._next_survey = now() + max(_SURVEY_EVERY, affordable)

    def _stack(self, thread: int) -> list[tuple[int, CodeObject]]:
        """The loops are in the outer frames, which a torn read loses."""
        for _ in range(_TRIES):
            with suppress(Unreadable):
                return self._whole.of_thread(thread)
        raise Unreadable


def _is_learning(stack: list[tuple[int, CodeObject]]) -> bool:
    return any(
        c.name == name and c.file.endswith(file) for _, c in stack for file, name in _LEARNING
    )
