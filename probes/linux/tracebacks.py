"""Finds tracebacks and known messages in a job's last output. None of its text leaves here."""

import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from trainmon.probes.linux.slurm_messages import slurm_state_in
from trainmon.probes.masking.patterns import printable
from trainmon.schema.samples import Frame
from trainmon.schema.tick import Cause, Traceback

_MOST_FRAMES = 200  # A recursion may have thousands.
_LONGEST_LINE = 2000  # torch's longest known message is half of that.
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Of `srun --label`, of torchrun's `--tee` and of torch's own excepthook.
_LABEL = re.compile(r"(?: *\d+: )?(?:\[[a-z]+\d+\]:(?=\[rank))?(?:\[rank(\d{1,7})\]: ?)?")
_HEADER = "Traceback (most recent call last):"
_FRAME = re.compile(r' +File "([^"]{1,500})", line (\d{1,9}), in ([\w<>.]{1,200})')
_TYPE = re.compile(r"(?:[\w<>]+\.)*(_?[A-Z]+[a-z]\w{0,80}|[a-z]*error|timeout)(?::|$)")
_CHAINED = ("During handling of the above exception", "The above exception was the direct cause")
_SPAWNED = re.compile(r"-- Process (\d{1,7}) terminated with the following error")
_SPAWNED_KILLED = re.compile(r"process (\d{1,7}) terminated with (?:signal (SIG\w+)|exit code)")
_ROOT_CAUSE = re.compile(r"Root Cause.*?rank +: (\d{1,7}) .*?exitcode +: (-?\d{1,3})", re.DOTALL)
_HYDRA = "HYDRA_FULL_ERROR=1"
"""Hydra catches the exception, prints a part of the traceback and this hint, and exits."""
_IGNORED = ("Exception ignored", "Exception in thread", "--- Logging error")
_NCCL_TIMEOUT = r"Watchdog caught collective operation timeout"

_IN_A_MESSAGE: dict[Cause, str] = {
    "stop_request": r"^KeyboardInterrupt|SignalException: Process \d+ got signal",
    "gpu_memory": r"(CUDA|HIP|XPU)( error:)? out of memory|CU(BLAS|DNN)_STATUS_ALLOC_FAILED",
    "open_files": r"Too many open files|received 0 items of ancdata",
    "shared_memory": r"out of shared memory|(shared memory\(shm\) for|write to) file </torch_",
    "host_memory": r"^[\w.]*(?<!OutOf)MemoryError|can't allocate memory|std::bad_alloc"
    r"|^OSError: (\[Errno 12\] )?Cannot allocate memory",
    "disk_full": r"No space left on device|Disk quota exceeded",
    "write_failed": r"PytorchStreamWriter failed writing|unexpected pos \d+ vs \d+",
    "worker_killed": r"DataLoader worker \(pid \d+\) is killed by signal: (Killed|Terminated)",
    "worker_gone": r"DataLoader worker \(pid[^:]*\) (exited unexpectedly|is killed by signal)",
    "collective_timeout": rf"{_NCCL_TIMEOUT}|Timed out waiting \d+ms for (recv|send) operation",
    "peer_gone": r"gloo.*Connection (closed|reset) by peer|ncclRemoteError",
}
"""A cause goes before what it brings about."""
_IN_THE_LOG: dict[Cause, str] = {
    "time_limit": r"\*\*\* (JOB|STEP) .* CANCELLED AT .* DUE TO TIME LIMIT",
    "stop_request": r"\*\*\* (JOB|STEP) .* CANCELLED AT (?!.*FAILURE)|Detected KeyboardInterrupt",
    "collective_timeout": _NCCL_TIMEOUT,
}


class Output(NamedTuple):
    tracebacks: list[tuple[int, Traceback]]
    """Each with the offset at which its last frame ends."""
    logged: Cause | None
    slurm_state: str | None


@dataclass
class _Block:
    """One traceback, with those that it is chained to or that its message holds."""

    rank: int | None
    ignored: bool
    frames: list[Frame] = field(default_factory=list)
    type: str | None = None
    in_frames: bool = True
    messages: list[str] = field(default_factory=list)
    end: int = 0

    def add(self, line: str, end: int) -> None:
        if not self.in_frames:
            self.messages.append(line)
        elif frame := _FRAME.match(line):
            self.frames.append(Frame(printable(frame[1]), int(frame[2]), frame[3]))
            self.end = end
        elif line[:1].strip() and (named := _TYPE.match(line)):
            self.type, self.in_frames = named[1], False
            self.messages.append(line)

    def takes_in(self, header: str, before: str) -> bool:
        """Whether the traceback that starts with `header` is part of this one."""
        is_chained = before.startswith(_CHAINED)
        passed_on = header.startswith("Original ") or _SPAWNED.match(before) is not None
        if is_chained and not self._holds_another:
            self.frames = []
        self.in_frames = is_chained or passed_on
        if header.startswith("Original "):
            self.messages.append(_HEADER)
        return self.in_frames

    @property
    def _holds_another(self) -> bool:
        return any(each == _HEADER or _SPAWNED.match(each) for each in self.messages)


def read_output(data: bytes, rank: int | None) -> Output:
    """Lines that are marked as another rank's than `rank` count only for who came first."""
    lines = list(_lines(data))
    blocks = [each for each in _blocks(lines) if each.type and each.frames and not each.ignored]
    found = []
    for index, block in enumerate(blocks):
        if rank is None or block.rank in (None, rank):
            follows = any(each.rank not in (None, block.rank) for each in blocks[:index])
            found.append((block.end, _traceback(block, follows)))
    own = "\n".join(line for label, line, _ in lines if rank is None or label in (None, rank))
    return Output(found, _cause(own, _IN_THE_LOG), slurm_state_in(own))


def _lines(data: bytes) -> Iterator[tuple[int | None, str, int]]:
    """Each with the rank that it is marked with, and the offset of its end."""
    end = 0
    for raw in data.splitlines(keepends=True):
        end += len(raw)
        line = _COLOUR.sub("", raw.decode(errors="replace")).rstrip()
        # A progress bar leaves its line open, so a traceback may begin in the middle of one.
        start = max(0, line.rfind("[rank")) if line.endswith(_HEADER) else 0
        label = _LABEL.match(line, start)
        assert label is not None
        yield int(label[1]) if label[1] else None, line[label.end() :][-_LONGEST_LINE:], end


def _blocks(lines: list[tuple[int | None, str, int]]) -> list[_Block]:
    blocks: list[_Block] = []
    latest: dict[int | None, _Block] = {}
    before: dict[int | None, str] = {}
    for rank, line, end in lines:
        block, previous = latest.get(rank), before.get(rank, "")
        # An indented one is quoted, as in torchrun's summary.
        if line.endswith(_HEADER) and (not line.startswith(" ") or "|" in line):
            if not (block and block.takes_in(line, previous)):
                latest[rank] = _Block(rank, ignored=previous.startswith(_IGNORED))
                blocks.append(latest[rank])
        elif block:
            block.add(line, end)
        before[rank] = line or previous
    return blocks


def _traceback(block: _Block, follows: bool) -> Traceback:
    assert block.type is not None
    message = "\n".join(block.messages)
    rank, ended_by = _blamed(message)
    return Traceback(
        type=block.type,
        stack=(block.frames[0], *block.frames[1:][-_MOST_FRAMES:]),
        cause=_cause(message, _IN_A_MESSAGE),
        uncaught=True if _HYDRA in message else None,
        follows=follows,
        rank=rank,
        rank_signal=ended_by,
    )


def _blamed(message: str) -> tuple[int | None, int | None]:
    """The rank that torchrun or `mp.spawn` names, and the signal that ended it."""
    if found := _ROOT_CAUSE.search(message):
        return int(found[1]), -int(found[2]) if int(found[2]) < 0 else None
    if found := _SPAWNED_KILLED.search(message):
        known = signal.Signals.__members__.get(found[2] or "")
        return int(found[1]), known.value if known else None
    found = _SPAWNED.search(message)
    return int(found[1]) if found else None, None


def _cause(text: str, known: dict[Cause, str]) -> Cause | None:
    return next((cause for cause in known if re.search(known[cause], text, re.MULTILINE)), None)
