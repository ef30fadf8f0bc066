"""Rates of each process over a window, from its raw counters."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trainmon.schema.tick import Process, Role, Thread, Tick, WaitKind


@dataclass(frozen=True)
class Usage:
    """Times are seconds in the window. `running`, `queued` and `wakes` are the main thread's."""

    latest: Process
    alive: bool
    seconds: float
    cpu: float
    system: float
    all_queued: float | None
    running: float
    queued: float | None
    wakes: float | None
    all_wakes: float | None
    read_calls: int | None
    read_bytes: int | None
    storage_bytes: int | None
    written_bytes: int | None
    waits: Counter[tuple[WaitKind, str | None]]

    @property
    def role(self) -> Role:
        return self.latest.role

    @property
    def asleep(self) -> float:
        return max(0.0, self.seconds - self.running - (self.queued or 0.0))

    def blocked_on(self, *kinds: WaitKind) -> float:
        """The scheduler knows how long the thread slept; the sampled waits tell on what."""
        caught = sum(count for (kind, _), count in self.waits.items() if kind != "running")
        wanted = sum(count for (kind, _), count in self.waits.items() if kind in kinds)
        return self.asleep * wanted / caught if caught else 0.0


def total(values: Iterable[float | None]) -> float | None:
    """The sum of what is known, or None if nothing is."""
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def ratio(part: float | None, whole: float | None) -> float | None:
    return None if part is None or not whole else part / whole


def usage_of(ticks: Sequence[Tick], training_thread: int | None = None) -> list[Usage]:
    ticks = [tick for tick in ticks if tick.processes]
    first: dict[tuple[int, float], tuple[float, Process | None]] = {}
    last: dict[tuple[int, float], tuple[float, Process]] = {}
    waits: dict[int, Counter[tuple[WaitKind, str | None]]] = {}
    for index, tick in enumerate(ticks):
        for process in tick.processes:
            key = (process.pid, process.started)
            if key not in first:
                # One born in the window counts from zero. It may have forked during the last tick.
                born = index > 0 and ticks[index - 1].time - 0.5 <= process.started < tick.time
                first[key] = (process.started, None) if born else (tick.time, process)
            last[key] = (tick.time, process)
        for wait in tick.waits if index else ():
            waits.setdefault(wait.pid, Counter())[wait.kind, wait.folder] += wait.count
    return [
        _usage(
            first[key][1],
            process,
            seconds=end - first[key][0],
            alive=end == ticks[-1].time,
            thread=training_thread,
            waits=waits.get(process.pid, Counter()),
        )
        for key, (end, process) in last.items()
        if end > first[key][0]
    ]


def _usage(
    old: Process | None,
    new: Process,
    *,
    seconds: float,
    alive: bool,
    thread: int | None,
    waits: Counter[tuple[WaitKind, str | None]],
) -> Usage:
    def gained(name: str, before: object, after: object) -> float | None:
        then, now = getattr(before, name, None) if old else 0, getattr(after, name, None)
        return None if then is None or now is None else max(0, now - then)

    def count(name: str) -> int | None:
        amount = gained(name, old and old.io, new.io)
        return None if amount is None else int(amount)

    system = gained("system_time", old, new) or 0.0
    cpu = system + (gained("user_time", old, new) or 0.0)
    latest = _thread(new, thread)
    threads = _thread(old, latest.id if latest else None), latest
    if threads[0] and threads[1] and threads[0].id != threads[1].id:
        threads = _thread(old, new.pid), _thread(new, new.pid)
    running = gained("running", *threads)
    return Usage(
        latest=new,
        alive=alive,
        seconds=seconds,
        cpu=cpu,
        system=system,
        all_queued=gained("queued", old, new),
        running=min(cpu, seconds) if running is None else running,
        queued=gained("queued", *threads),
        wakes=gained("wakes", *threads),
        all_wakes=gained("wakes", old, new),
        read_calls=count("read_calls"),
        read_bytes=count("read_bytes"),
        storage_bytes=count("storage_bytes"),
        written_bytes=count("written_bytes"),
        waits=waits,
    )


def _thread(process: Process | None, wanted: int | None) -> Thread | None:
    if process is None or not process.threads:
        return None
    return next((each for each in process.threads if each.id == wanted), process.threads[0])
