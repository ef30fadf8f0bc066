"""What trainmon concludes. Its JSON form is a public contract: add fields, never change them."""

from typing import Literal

from msgspec import Struct

from trainmon.records.pace import Epoch, Loader, Steps
from trainmon.records.tick import Job, Missing
from trainmon.units import place

SCHEMA = 1

Phase = Literal[
    "data",
    "transfer",
    "forward",
    "backward",
    "optimizer",
    "sync",
    "communication",
    "logging",
    "checkpoint",
    "validation",
    "compile",
    "other",
]
EventKind = Literal["worker_restart", "logging", "checkpoint", "validation", "gc", "recompile"]
Kind = Literal[
    EventKind,
    "slow_workers",
    "slow_storage",
    "loader_in_main",
    "cpu_limited",
    "host_bound",
    "sync_point",
    "gpu_starved",
    "gpu_unused",
    "uneven_workers",
    "batch_transfer",
    "oversubscription",
    "memory_pressure",
    "gil_contention",
    "debug_mode",
    "loader_hang",
    "blocked",
]
HANGS: tuple[Kind, ...] = ("loader_hang", "blocked")
Verdict = Kind | Literal["healthy", "starting", "unknown"]


class Location(Struct, frozen=True):
    file: str
    line: int
    function: str
    text: str | None = None

    def __str__(self) -> str:
        return place(self.file, self.line)


class Speedup(Struct, frozen=True):
    low: float
    high: float


class Finding(Struct, frozen=True, kw_only=True):
    kind: Kind
    summary: str
    cost: float
    speedup: Speedup | None
    location: Location | None
    rank: int | None = None
    evidence: list[str]
    advice: list[str]


class Event(Struct, frozen=True):
    """A pause that recurs."""

    kind: EventKind
    period_seconds: float
    length_seconds: float
    count: int
    location: Location | None


class Window(Struct, frozen=True):
    end: str
    seconds: float
    samples: int | None
    job_ended: bool
    own_cpu: float | None


class HotLine(Struct, frozen=True):
    process: Literal["trainer", "worker"]
    share: float
    location: Location


class ProcessRow(Struct, frozen=True):
    pid: int
    role: Literal["trainer", "worker"]
    state: str
    cpu: float | None
    queued: float | None
    memory_bytes: int
    read_bytes_per_second: float | None
    write_bytes_per_second: float | None


class CpuRow(Struct, frozen=True):
    used_cores: float | None
    allowed_cores: float
    host_cores: int | None
    memory_limit_bytes: int | None


class GpuRow(Struct, frozen=True):
    index: int
    uuid: str
    name: str
    used_by_job: bool | None
    load: float | None
    memory_used_bytes: int | None
    memory_total_bytes: int | None
    power_watts: float | None
    power_limit_watts: float | None
    clock_mhz: int | None
    clock_max_mhz: int | None


class IoRow(Struct, frozen=True):
    job_read_bytes_per_second: float | None
    disk_read_bytes_per_second: float | None
    disk_write_bytes_per_second: float | None
    disk_busy: float | None
    network_in_bytes_per_second: float | None
    network_out_bytes_per_second: float | None


class Point(Struct, frozen=True):
    """One moment of the charts, `seconds` after watching began."""

    seconds: float
    steps_per_second: float | None
    gpu_load: float | None
    used_cores: float | None
    disk_read_bytes_per_second: float | None


class Report(Struct, frozen=True, kw_only=True):
    schema: int = SCHEMA
    verdict: Verdict
    summary: str
    steps: Steps | None
    loader: Loader | None
    epoch: Epoch | None
    phases: dict[Phase, float] | None
    findings: list[Finding]
    events: list[Event]
    missing: list[Missing]
    notes: list[str]
    job: Job
    window: Window
    hot_lines: list[HotLine]
    processes: list[ProcessRow]
    cpu: CpuRow | None
    gpus: list[GpuRow]
    io: IoRow
    history: list[Point]

    @property
    def main_gpu(self) -> GpuRow | None:
        """The job's busiest GPU or, where it has none, the host's first."""
        own = [gpu for gpu in self.gpus if gpu.used_by_job]
        return max(own, key=lambda gpu: gpu.load or 0) if own else next(iter(self.gpus), None)
