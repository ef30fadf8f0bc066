"""One dump with native frames. It is the only reading that pauses the job, so it is on request."""

import json
import queue
import re
import threading
from collections.abc import Iterator
from typing import Any

from trainmon.probes.clock import now
from trainmon.probes.gpu.meanings import telling_call
from trainmon.probes.guard import drain, explain
from trainmon.probes.linux.refusal import explain_failure
from trainmon.probes.linux.target import Target
from trainmon.probes.masking.patterns import printable
from trainmon.probes.source.notebook import Notebook
from trainmon.probes.stacks.pyspy import PySpy
from trainmon.schema.samples import Frame
from trainmon.schema.tick import NativeDump, NativeStack

_LONGEST_NAME, _MOST_CALLS = 120, 60


class NativeProbe:
    def __init__(self) -> None:
        self._thread: threading.Thread | None = None
        self._dumps: queue.SimpleQueue[tuple[Target, NativeDump]] = queue.SimpleQueue()

    def request(self, target: Target) -> None:
        """Ignored while a dump is being taken."""
        if not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._dump, args=(target,), daemon=True)
            self._thread.start()

    def finish(self) -> None:
        if self._thread:
            self._thread.join()

    def take(self) -> dict[Target, NativeDump]:
        return dict(drain(self._dumps))

    def _dump(self, target: Target) -> None:
        pid, began = target.pid, now()
        stacks: tuple[NativeStack, ...] = ()
        problem = None
        try:
            if not target.alive():
                return
            run = PySpy(threading.Event()).dump_native(pid)
            stacks = tuple(_stacks(json.loads(run.output or b"[]"), Notebook.of_process(pid)))
            problem = None if stacks else str(explain_failure(pid, run.complaint))
        except Exception as error:
            problem = explain("native stacks", error)
        self._dumps.put((target, NativeDump(began, round(now() - began, 3), stacks, problem)))


def _plain(name: str) -> str:
    """Without the template and argument lists that make a C++ name run for lines."""
    return printable(
        re.split("[<(]", name.replace("(anonymous namespace)::", ""))[0][:_LONGEST_NAME]
    )


def _stacks(threads: list[dict[str, Any]], notebook: Notebook) -> Iterator[NativeStack]:
    """py-spy lists the innermost frame first, and gives only native frames a module."""
    for thread in threads:
        frames = thread["frames"]
        depth = next((n for n, frame in enumerate(frames) if not frame["module"]), len(frames))
        calls = tuple(_plain(frame["name"]) for frame in reversed(frames[:depth]))[-_MOST_CALLS:]
        python = (
            Frame(printable(frame["filename"]), frame["line"], printable(frame["name"]))
            for frame in reversed(frames)
            if not frame["module"]
        )
        identifier = thread["os_thread_id"] or thread["thread_id"]
        yield NativeStack(identifier, notebook.named(tuple(python)), calls, *telling_call(calls))
