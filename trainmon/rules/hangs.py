"""What the rules for hangs share."""

from trainmon.analysis.hangs.standstill import Standstill, ThreadState
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.code import function_name
from trainmon.origin import origin_of
from trainmon.rules.support import Claim
from trainmon.schema.report import Kind, Location
from trainmon.schema.samples import Stack
from trainmon.schema.tick import WaitKind
from trainmon.units import duration, place, timespan

_FRAMES_SHOWN = 6  # More would not read as one sentence.
_WAITS: dict[WaitKind | None, str] = {
    "file": "a file system call",
    "network": "a reply from",
    "write": "a write to",
    "pipe": "input on",
    "socket": "the socket",
    "terminal": "input at the terminal",
    "lock": "a lock, a queue or another thread",
    "file_lock": "a lock on",
    "child": "a child process",
    "swap": "swap",
}


def awaits_workers(still: Standstill) -> bool:
    return patterns.AWAIT_WORKERS.found_in(still.stack)


def is_stopped(thread: ThreadState) -> bool:
    return thread.usage.latest.state in "Tt"


def waits_on(thread: ThreadState) -> str:
    """A predicate: "waits for a lock on /x/y (descriptor 3), held by PID 7"."""
    kind, obstacle = thread.kind, thread.obstacle
    if is_stopped(thread):
        return "is stopped, by Ctrl-Z, SIGSTOP or a debugger"
    if kind == "sleep":
        left = obstacle.seconds_left if obstacle else None
        how_long = f" for up to {timespan(left)} more" if left else ""
        return "sleeps in a loop" if thread.polls else f"sleeps{how_long}"
    if obstacle is None:
        plain = kind in ("file", "terminal", "lock", "child", "swap")
        return f"waits for {_WAITS[kind]}" if plain else "is asleep"
    if kind == "pipe" and obstacle.writing:
        return f"waits for room in {obstacle.name}, which is full"
    what = {"file": "the file", "terminal": "the terminal"}.get(kind or "") or _WAITS.get(kind)
    holder = f", held by PID {obstacle.holder}" if obstacle.holder else ""
    return f"waits for {f'{what} ' if what else ''}{obstacle.name}{holder}"


def stack_in_words(stack: Stack) -> str:
    """Outermost first: the job's own frames, and the innermost two, which show the wait."""
    stack = tuple(frame for frame in stack if not frame.file.endswith("/c10d_logger.py"))
    shown = [f for f in stack[:-2] if origin_of(f.file) == "user"] + list(stack[-2:])
    names = (f"{function_name(f)} ({place(f.file, f.line)})" for f in shown[-_FRAMES_SHOWN:])
    return " > ".join(names)


def hang_claim(
    kind: Kind,
    still: Standstill,
    reason: str,
    location: Location | None,
    evidence: list[str],
    advice: list[str],
) -> Claim:
    stack = f"The trainer's stack: {stack_in_words(still.stack)}."
    return no_progress(kind, still.seconds, reason, location, [*evidence, stack], advice)


def no_progress(
    kind: Kind,
    seconds: float,
    reason: str,
    location: Location | None,
    evidence: list[str],
    advice: list[str],
    ranks: tuple[int, ...] = (),
) -> Claim:
    return Claim(
        kind=kind,
        summary=f"No progress for {duration(seconds)}: {reason}.",
        cost=1.0,
        location=location,
        evidence=evidence,
        advice=advice,
        ranks=ranks,
    )
