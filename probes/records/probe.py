"""Reads the job's own records, on a thread of its own, where a dead mount holds up nothing else.

The past is read once. What happens later is watched, so that further looks need only the latest
loss and the checkpoints.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from trainmon.probes.budget import Budget
from trainmon.probes.clock import now
from trainmon.probes.cpython.census import Census
from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.interpreter import Interpreter, find_interpreter
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.guard import Repeated
from trainmon.probes.linux import procfs
from trainmon.probes.linux.job_files import open_for
from trainmon.probes.linux.target import Target
from trainmon.probes.masking.names import is_harmless_name
from trainmon.probes.records import state_log, text_logs
from trainmon.probes.records.checkpoints import Checkpoints
from trainmon.probes.records.event_files import read_events, read_latest_events
from trainmon.probes.records.log import Log, is_held_out, training_in
from trainmon.probes.records.places import Places, places_of
from trainmon.probes.records.state_log import State, read_state
from trainmon.probes.records.timeline import as_kept, timeline_of
from trainmon.probes.source.named_frames import NamedFrames
from trainmon.probes.training.roots import CallStack
from trainmon.schema.outlook import LossValue
from trainmon.schema.records import Records

_SHARE_OF_A_CORE = 0.0005
_SHORTEST_REST = 5.0  # Seconds. A chart of the loss needs no more.
_FIRST_SEARCH_AGAIN, _SEARCH_EVERY = 5.0, 120.0  # Seconds. A job opens its logs as it starts.
_TRIES = 20  # For what changes while it is read.
_BETWEEN_TRIES = 0.002  # Seconds, in which the job moves on even if it shares our core.
_OUTERMOST = ("<module>", "_run_module_as_main", "_bootstrap")


class RecordsProbe:
    def __init__(self, target: Target, stop: threading.Event, budget: Budget) -> None:
        self._target, self._budget = target, budget
        self._reader = RecordsReader(target)
        self._has_looked = False
        if _is_the_first_rank(target.pid):
            Repeated("the job's records", self._step, stop)

    @property
    def latest(self) -> Records | None:
        return None if self._reader.records == Records() else self._reader.records

    def _step(self) -> float:
        if not self._target.alive():
            return _SEARCH_EVERY
        cpu_time = time.thread_time()
        self._reader.look(self._budget.ranks)
        cost = time.thread_time() - cpu_time if self._has_looked else 0.0
        self._has_looked = True
        return max(_SHORTEST_REST, cost / _SHARE_OF_A_CORE)


def _is_the_first_rank(pid: int) -> bool:
    """By convention the others keep no records. True also where the rank is not known."""
    return (procfs.environment(pid, ["RANK"]) or {}).get("RANK", "0") == "0"


class RecordsReader:
    def __init__(self, target: Target) -> None:
        self._pid, self.records = target.pid, Records()
        self._started = time.time() - (now() - target.started)
        self._checkpoints = Checkpoints(target.pid, self._started)
        self._interpreter: Interpreter | None = None
        self._frames: Frames | None = None
        self._places = Places()
        self._is_first, self._has_a_state = True, False
        self._next_search, self._search_every = 0.0, _FIRST_SEARCH_AGAIN

    def look(self, ranks: int = 1) -> None:
        # If the first look fails, it is too costly to be tried again and again.
        is_first, self._is_first, read_at = self._is_first, False, time.time()
        searches = now() >= self._next_search
        stacks = self._stacks() if searches or self._has_a_state else []
        state = self._state(stacks, state_log.MOST_ROWS if is_first else state_log.LATEST_ROWS)
        if searches:
            self._search(stacks)
        logs = list(self._logs(is_first)) if is_first or not state else []
        self._keep_the_latest(logs, state)
        saving = self._checkpoints.look(self._places.folders if searches else (), ranks)
        self.records = replace(self.records, saving=saving)
        if is_first:
            folder, saves = self._checkpoints.folder, self._checkpoints.saves
            stop = folder is not None and folder.stops_training
            timeline = timeline_of(logs, state, saves, stop, read_at)
            self.records = replace(self.records, timeline=timeline)

    def _search(self, stacks: list[CallStack]) -> None:
        objects = self._frames.objects if self._frames else None
        self._places = places_of(self._pid, objects, stacks)
        self._next_search = now() + self._search_every
        self._search_every = min(_SEARCH_EVERY, 2 * self._search_every)

    def _stacks(self) -> list[CallStack]:
        """Empty without the right to read the job's memory. Its open files may still tell."""
        if self._interpreter is None and (found := find_interpreter(self._pid)):
            self._interpreter, self._frames = found, NamedFrames(found)
        if not (self._interpreter and self._frames):
            return []
        self._frames.check_codes_again()
        for _ in range(_TRIES):
            with suppress(Unreadable):
                threads = Census(self._frames).notable(self._interpreter.threads())
                return [_stack_of(self._frames, each) for each in threads]
        return []

    def _state(self, stacks: list[CallStack], most_rows: int) -> State | None:
        if self._frames is None:
            return None
        for _ in range(_TRIES):
            with suppress(Unreadable):
                state = read_state(self._frames.objects, stacks, most_rows)
                self._has_a_state |= state is not None
                return state
        return None

    def _logs(self, whole: bool) -> Iterator[Log]:
        """Text is read only where no event file has a loss."""
        paths, has_a_loss = self._places.event_files, False
        # Training and validation may each have a writer, in folders that are named after them.
        held_out = [is_held_out(os.path.basename(os.path.dirname(each))) for each in paths]
        for path, is_named in zip(paths, held_out, strict=True):
            if file := open_for(self._pid, path):
                with file, suppress(OSError):
                    apart, part = is_named and not all(held_out), 1 / len(paths)
                    log = (
                        read_events(file, part, apart) if whole else read_latest_events(file, apart)
                    )
                    has_a_loss |= bool(log.losses)
                    yield log
        for path in self._places.text_logs:
            if not has_a_loss and (file := open_for(self._pid, path)):
                with file, suppress(OSError):
                    most = text_logs.MOST_BYTES if whole else text_logs.LATEST_BYTES
                    log = text_logs.read_text(file, self._started, most)
                    has_a_loss = bool(log.losses)
                    yield log

    def _keep_the_latest(self, logs: list[Log], state: State | None) -> None:
        rate = None
        if rows := [each for each in state.rows if each.loss is not None] if state else []:
            name, loss, rate = "loss", rows[-1].loss, rows[-1].learning_rate
        elif training := training_in(logs):
            name, loss = training.name, training.losses[-1].value
            rate = training.log.learning_rates[-1].value if training.log.learning_rates else None
        else:
            return
        shown = None
        # The Trainer logs 0 in place of a loss that is not finite.
        if loss is not None and (loss or not self._has_a_state):
            value = as_kept(loss)
            shown = LossValue(name if is_harmless_name(name) else "loss", value, value is not None)
        kept = self.records.learning_rate if rate is None else as_kept(rate)
        self.records = replace(self.records, loss=shown, learning_rate=kept)


def _stack_of(frames: Frames, thread: int) -> CallStack:
    """One that changes as it is read may lose its outer frames, which are those that matter."""
    longest: CallStack = []
    for _ in range(_TRIES):
        with suppress(Unreadable):
            longest = max(longest, frames.of_thread(thread), key=len)
            if not longest or longest[0][1].name in _OUTERMOST:
                break
        time.sleep(_BETWEEN_TRIES)
    return longest
