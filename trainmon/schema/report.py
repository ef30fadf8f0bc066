"""What trainmon concludes. Its JSON form is a public contract: add fields, never change them."""

from typing import Literal, get_args

from msgspec import UNSET, Struct, UnsetType, field

from trainmon.schema.detail import DiskRow, Excerpt, MountRow, Stacks, System
from trainmon.schema.gpu_rows import GpuLinkRow, GpuRow
from trainmon.schema.model import Batch, Model, Settings
from trainmon.schema.outlook import EarlierPoint, LossValue, MemoryRow
from trainmon.schema.pace import Epoch, Loader, Run, Steps, ValidationPass
from trainmon.schema.pipeline import Size, Stage
from trainmon.schema.round import NodeState
from trainmon.schema.tick import Job, Missing
from trainmon.units import percent, place, points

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
    "rollout",
    "generation",
    "other",
]
# Each kind has a module of its name in rules/kinds/. Between equal costs, this order decides.
LossKind = Literal[
    "memory_pressure",
    "cpu_limited",
    "oversubscription",
    "gil_contention",
    "debug_mode",
    "slow_storage",
    "slow_workers",
    "uneven_workers",
    "batch_transfer",
    "loader_in_main",
    "gpu_degraded",
    "straggler",
    "comm_bound",
    "gpu_unused",
    "sync_point",
    "host_bound",
    "slowing_down",
    "slow_rollout",
    "padding",
    "slow_optimizer",
    "costly_code",
    "gpu_starved",
]
EventKind = Literal[
    "worker_restart",
    "epoch_start",
    "checkpoint",
    "validation",
    "logging",
    "gc",
    "recompile",
]
HangKind = Literal[
    "loader_hang",
    "blocked",
    "rank_desync",
    "comm_hang",
]
FailureKind = Literal[
    "crashed",
    "diverged",
    "time_limit",
    "resource_limit",
]
Kind = Literal[FailureKind, LossKind, EventKind, HangKind]
FAILURES: tuple[Kind, ...] = get_args(FailureKind)
HANGS: tuple[Kind, ...] = get_args(HangKind)
Verdict = Kind | Literal["healthy", "starting", "unknown"]
RankState = Literal["running", "waiting", "silent", "gone"]
Judgement = Literal["costs", "waits", "copies", "unknown"]
IdleDuring = Phase | Literal["python"]
_IDLE_WORDS: dict[IdleDuring, str] = {
    "data": "waiting for data",
    "python": "Python",
    "transfer": "copying",
    "sync": "in syncs",
    "other": "other host code",
}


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


Value = bool | int | float | str | dict[str, bool] | None
Effect = Literal["none", "numerics", "training"]
"""What following an action can change of the result: nothing, its last bits, or what is learned."""


class Action(Struct, frozen=True):
    """One piece of advice, and what following just that would gain."""

    text: str
    setting: str | None = None
    """In the program's own words."""
    value: Value = None
    speedup: Speedup | None = None
    settings: dict[str, Value] | None = None
    """All that must change together in the call that takes `setting`."""
    location: Location | None = None
    effect: Effect | None = None
    """None in what releases before 0.4.0 saved."""
    price: str | None = None
    saved_settings: dict[str, Value] | None = None
    """Those that a checkpoint restores, and that must change in it too."""
    times: int | None = None
    """For one that does something less often, or to more things at once: by what factor."""
    threads: int | None = None
    """What to pass to `torch.set_num_threads` as well."""


OpportunityKind = Literal[
    "mixed_precision",
    "tf32",
    "attention",
    "padding",
    "fused_optimizer",
    "recomputation",
    "compile",
    "cudnn_benchmark",
    "deterministic",
    "threads",
    "persistent_workers",
]


class Opportunity(Struct, frozen=True, kw_only=True):
    """What could speed up a job that has no stall. It has the fields of an action."""

    kind: OpportunityKind
    text: str
    setting: str | None = None
    value: Value = None
    speedup: Speedup | None = None
    evidence: list[str]
    price: str
    """In memory, numerics or start-up, as a sentence."""
    settings: dict[str, Value] | None = None
    location: Location | None = None
    effect: Effect | None = None
    saved_settings: dict[str, Value] | None = None


class Finding(Struct, frozen=True, kw_only=True):
    kind: Kind
    summary: str
    cost: float
    speedup: Speedup | None
    location: Location | None
    rank: int | None = None
    ranks: list[int] = field(default_factory=list)
    evidence: list[str]
    advice: list[str]
    source: Excerpt | None = None
    confidence: Literal["usual", "low"] = "usual"
    actions: list[Action] = field(default_factory=list)
    """One for each sentence of `advice`."""


class Event(Struct, frozen=True):
    """A pause that recurs."""

    kind: Kind
    period_seconds: float
    length_seconds: float
    count: int
    location: Location | None
    source: Literal["watched", "log"] = "watched"


class Upcoming(Struct, frozen=True):
    """A pause to come."""

    kind: Kind
    location: Location | None
    seconds: float
    """From the window's end."""
    period_steps: int | None
    length_seconds: float | None = None
    """None until one has been seen, or found in the job's records."""


Resource = Literal["cpu", "python", "gpu", "workers", "storage", "ranks", "waiting"]
"""`cpu` is native code and `python` the interpreter. `waiting` is for anything else: a sleep, a
lock, a server or a child process."""


class Row(Struct, frozen=True, kw_only=True):
    """One line of the job, with its part of the wall time."""

    phase: Phase | None
    """None for the time that was not sampled."""
    location: Location | None
    """None where a phase's small rows are joined."""
    share: float
    ms_per_step: float | None = None
    period_seconds: float | None = None
    """None if it comes in every step, or if no period is known."""
    resource: Resource | None = None
    trains: bool | None = None
    kind: Kind | None = None
    """That of the finding which it is part of."""


class Window(Struct, frozen=True):
    end: str
    seconds: float
    samples: int | None
    job_ended: bool
    own_cpu: float | None
    samples_per_second: float | None = None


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
    rank: int | None = None
    reads_per_second: float | None = None
    storage_wait: float | None = None


class RankRow(Struct, frozen=True):
    rank: int
    node: str
    pid: int
    workers: list[int]
    state: RankState
    odd: bool
    """The first finding blames it."""
    verdict: Verdict
    steps_per_second: float | None
    phases: dict[Phase, float] | None
    waiting: float | None
    cpu: float | None
    gpu: int | None
    gpu_load: float | None
    location: Location | None


class NodeRow(Struct, frozen=True):
    name: str
    state: NodeState
    ranks: list[int]
    problem: str | None
    version: str | None
    clock_offset_seconds: float | None


class CpuRow(Struct, frozen=True):
    used_cores: float | None
    allowed_cores: float
    host_cores: int | None
    memory_limit_bytes: int | None


class GpuIdle(Struct, frozen=True):
    """An estimate. The parts are shares of wall time, largest first, and add up to `share`."""

    share: float
    during: dict[IdleDuring, float]

    def __str__(self) -> str:
        named = ((points(part), _IDLE_WORDS.get(what, what)) for what, part in self.during.items())
        parts = ", ".join(f"{part} {words}" for part, words in named if part)
        return f"GPU idle {percent(self.share)}" + (f", by estimate: {parts}" if parts else "")


class SyncRow(Struct, frozen=True):
    location: Location
    operation: str
    share: float
    judgement: Judgement
    confirmed: bool


class NativeCheck(Struct, frozen=True):
    """Where one native dump caught the training thread."""

    seconds: float
    location: Location | None
    call: str | None
    waits_for_gpu: bool | None
    problem: str | None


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
    disk_write_bytes_per_second: float | None = None
    network_in_bytes_per_second: float | None = None
    momentary_steps_per_second: float | None = None
    phases: dict[Phase, float] | None = None
    stall: Kind | None = None
    loss: float | None = None
    learning_rate: float | None = None


class Span(Struct, frozen=True):
    """A time with one verdict. Its summary and location are the last that it had."""

    start: str
    start_seconds: float
    seconds: float
    verdict: Verdict
    summary: str
    cost: float | None
    location: Location | None


class LastStack(Struct, frozen=True):
    pid: int
    process: Literal["trainer", "worker"]
    seconds_before: float
    location: Location | None
    frames: list[Location]
    """The innermost, outermost first."""


class Raised(Struct, frozen=True):
    """The exception that ended the job, without its message."""

    type: str
    location: Location | None
    """The innermost line of the user's, or else of a library."""
    cause: str | None
    """In trainmon's own words, where the message is a known one."""


class Ending(Struct, frozen=True):
    summary: str
    exit_status: int | None
    signal: str | None
    out_of_memory: bool | None
    last_stacks: list[LastStack]
    exception: Raised | None = None
    cause: str | None = None
    """Of a crash, with or without an exception."""
    slurm_state: str | None = None
    """Slurm's reason for the job's end, such as TIMEOUT."""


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
    gpu_idle: GpuIdle | None = None
    gpu_links: list[GpuLinkRow] = field(default_factory=list)
    gpu_imbalance: float | None = None
    syncs: list[SyncRow] = field(default_factory=list)
    native: NativeCheck | None = None
    timeline: list[Span] = field(default_factory=list)
    ending: Ending | None = None
    rank: int | None = None
    """Of several, the one that `steps`, `phases`, `hot_lines` and the readings are of."""
    world_size: int | None = None
    ranks: list[RankRow] = field(default_factory=list)
    nodes: list[NodeRow] = field(default_factory=list)
    disks: list[DiskRow] = field(default_factory=list)
    mounts: list[MountRow] = field(default_factory=list)
    system: System | None = None
    run: Run | None = None
    validation: ValidationPass | None = None
    model: Model | None = None
    pipeline: list[Stage] | None = None
    """Costliest first."""
    sample_size: Size | None = None
    """Of the images that the pipeline puts out."""
    batch: Batch | None = None
    settings: Settings | None = None
    opportunities: list[Opportunity] = field(default_factory=list)
    """The most promising first. They never change the verdict."""
    breakdown: list[Row] | None = None
    """Costliest first. The shares add up to 1."""
    upcoming: list[Upcoming] = field(default_factory=list)
    """Soonest first."""
    loss: LossValue | None = None
    learning_rate: float | None = None
    memory: MemoryRow | None = None
    earlier: list[EarlierPoint] = field(default_factory=list)
    """The run before watching began, oldest first."""
    damage: list[str] | UnsetType = UNSET
    """Those of the notes that say what a recording lacks. Not in the JSON report."""
    stacks: Stacks | UnsetType = UNSET

    @property
    def stacks_problem(self) -> str | None:
        return next((each.reason for each in self.missing if each.source == "stacks"), None)

    @property
    def main_gpu(self) -> GpuRow | None:
        """The job's busiest GPU or, where it has none, the host's first."""
        own = [gpu for gpu in self.gpus if gpu.used_by_job]
        return max(own, key=lambda gpu: gpu.load or 0) if own else next(iter(self.gpus), None)
