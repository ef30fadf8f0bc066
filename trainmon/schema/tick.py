"""What the probes read of one trainer in about one second.

A tick holds raw counters, never rates or verdicts, and needs nothing from the machine it came
from. Its strings are printable and masked. Times are seconds on the host's boot clock, and
None means unknown.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from trainmon.schema.allowance import Allowance
from trainmon.schema.gpu import Fabric, Gpu, GpuLink
from trainmon.schema.learning import Learning
from trainmon.schema.model_reading import ModelReading
from trainmon.schema.pipeline import PipelineReading
from trainmon.schema.progress import Loop, Progress
from trainmon.schema.records import Records
from trainmon.schema.samples import GilProfile, Stack, Track
from trainmon.schema.setup import Setup

ProbeName = Literal["stacks", "gpu", "io", "limits"]
Role = Literal["trainer", "worker", "other"]
Tag = Literal[
    "sync",
    "copy",
    "read",
    "decode",
    "collect",
    "save",
    "write",
    "next",
    "await",
    "sleep",
    "act",
    "update",
]
"""`await` with no frame beneath it is a wait in C, as for an asynchronous collective."""
Flow = Literal["backward", "result", "aside", "evaluation"]
"""Where a line's values go: into a backward call of its function, into its result, or neither.

`evaluation` is a line that feeds no backward and uses a model after its `eval()`.
"""
NON_BLOCKING = "non_blocking=True"
"""In the operation of a copy that does not wait for earlier kernels."""
NEW_ITERATOR = "next(iter())"
"""The operation that starts a pass over a loader, and takes only its first batch."""
AROUND = 6
PARSED_MIB, READ_MIB = 1, 4
"""The largest source file that is parsed, and the largest whose text is read."""
NATIVE_LIMIT = 5
"""The seconds after which a native dump is given up."""
WaitKind = Literal[
    "running",
    "file",
    "network",
    "write",
    "swap",
    "sleep",
    "pipe",
    "socket",
    "terminal",
    "lock",
    "file_lock",
    "child",
    "other",
]
"""`file` and `network` are reads. `lock` is any futex: the GIL, a queue, a semaphore, a join."""
Cause = Literal[
    "stop_request",
    "time_limit",
    "gpu_memory",
    "open_files",
    "shared_memory",
    "host_memory",
    "disk_full",
    "write_failed",
    "worker_killed",
    "worker_gone",
    "collective_timeout",
    "peer_gone",
    "node_failure",
]
"""What a known message means."""


class Missing(Struct, frozen=True):
    source: ProbeName
    reason: str


class Job(Struct, frozen=True):
    pid: int
    host: str
    command: str
    slurm_job: str | None = None
    """As squeue lists it, such as 4711 or 4711_3."""


class SourceGap(Struct, frozen=True):
    """A file of the user's that was read only in part, or not at all."""

    file: str
    cause: Literal["syntax", "too_large_to_parse", "too_large_to_read"]
    lines: tuple[tuple[int, int], ...] = ()
    """The first and last line of each part that did not parse. Empty for the whole file."""
    python: str = ""
    """The version that tried."""


class SourceLine(Struct, frozen=True):
    file: str
    line: int
    text: str
    tag: Tag | None = None
    operation: str | None = None
    """The call that earned the tag, such as `.item()`."""
    loops: tuple[Loop, ...] = ()
    """The loops around this line within its function, outermost first."""
    around: tuple[str, ...] = ()
    """The lines from AROUND before it to AROUND after, with their indentation."""
    flow: Flow | None = None


class Io(Struct, frozen=True):
    read_calls: int | None
    read_bytes: int | None
    """Through read calls, so with cache hits and pipes, and without mmap."""
    storage_bytes: int | None
    """Fetched from a block device. NFS and FUSE may leave it at zero."""
    written_bytes: int | None


class Thread(Struct, frozen=True):
    id: int
    running: float | None
    queued: float | None
    write_calls: int | None
    wakes: int | None = None
    """How often it was given a core."""


class Process(Struct, frozen=True):
    pid: int
    started: float
    role: Role
    rank: int | None
    """What its own variables say. `Tick.rank_of` has the last word."""
    state: str
    user_time: float
    system_time: float
    queued: float | None
    """Runnable but waiting for a core, summed over threads."""
    memory: int
    io: Io | None
    cores: tuple[int, ...]
    threads: tuple[Thread, ...]
    """The main thread first, or one that trains in its place and stands for it throughout. For
    the trainer, also those that run Python or write."""
    private_memory: int | None = None
    """Resident and not backed by a file."""
    wakes: int | None = None
    active_threads: int | None = None
    """Those that ran, or waited for a core, for a fair part of the time since the last tick."""
    communication_time: float | None = None
    """CPU time of a rank's gloo or NCCL threads, which `active_threads` leaves out."""

    @property
    def main_thread_time(self) -> float:
        running = self.threads[0].running if self.threads else None
        return self.user_time + self.system_time if running is None else running


class Obstacle(Struct, frozen=True):
    """What a thread that stands still is waiting on."""

    name: str
    writing: bool = False
    holder: int | None = None
    holder_cpu_time: float | None = None
    seconds_left: float | None = None


class Wait(Struct, frozen=True):
    """How often a process's main thread was caught in one kind of wait."""

    pid: int
    kind: WaitKind
    folder: str | None
    count: int
    trainer_asleep: bool = False
    """For a worker: the trainer slept at the same moment."""
    obstacle: Obstacle | None = None
    peer_busy: bool = False
    """For a rank: another on this host was doing anything but wait on a lock at that moment."""


class Mount(Struct, frozen=True):
    path: str
    type: str
    device: str

    @staticmethod
    def holding(folder: str, mounts: "Iterable[Mount]") -> "Mount | None":
        above = (each for each in mounts if f"{folder}/".startswith(f"{each.path.rstrip('/')}/"))
        return max(above, key=lambda each: len(each.path), default=None)


class Disk(Struct, frozen=True):
    name: str
    read_bytes: int
    written_bytes: int
    busy: float


class Host(Struct, frozen=True):
    core_busy: dict[int, float]
    memory_available: int | None
    disks: tuple[Disk, ...]
    received_bytes: int | None
    sent_bytes: int | None
    memory_total: int | None = None
    cpu_model: str | None = None
    kernel: str | None = None
    gpu_driver: str | None = None


class Neighbour(Struct, frozen=True):
    """A process outside the job, with the CPU time it used in the last `seconds`."""

    pid: int
    name: str
    cpu_time: float
    seconds: float


class Quota(Struct, frozen=True):
    cgroup: str
    cores: float
    throttled: float


class Limits(Struct, frozen=True):
    quota: Quota | None
    memory: int | None
    shared_memory: int | None
    scheduler: Literal["slurm", "kubernetes", "container"] | None
    memory_used: int | None = None
    """Of the cgroup that sets `memory`, without the page cache that it can drop."""
    shared_memory_used: int | None = None


class Runtime(Struct, frozen=True):
    """What the trainer has loaded and opened."""

    torch: bool | None
    gpu_open: bool | None
    gpus_hidden: bool | None
    other_framework: str | None = None
    launch_blocking: bool | None = None
    gpu_context: bool | None = None
    """Asking whether CUDA is available opens the GPUs. Only using one creates a context."""
    python_version: str | None = None
    torch_version: str | None = None
    cuda_version: str | None = None


class NativeStack(Struct, frozen=True):
    thread: int
    stack: Stack
    calls: tuple[str, ...]
    """The native functions beneath `stack`, outermost first."""
    call: str | None = None
    """The one of them that says most."""
    waits_for_gpu: bool = False


class NativeDump(Struct, frozen=True):
    time: float
    seconds: float
    """All that it took. The job was paused for a part of that."""
    stacks: tuple[NativeStack, ...]
    problem: str | None


class Traceback(Struct, frozen=True, omit_defaults=True):
    """An exception that was reported near the end. Its message is never kept."""

    type: str
    stack: Stack
    """With the frames of the worker or the rank that it was passed on from."""
    cause: Cause | None = None
    uncaught: bool | None = None
    """None if only the frame that it starts in can tell."""
    printed_by: float | None = None
    """The first time at which the job was seen to live on after printing it."""
    follows: bool = False
    """Another process of the job had reported one before."""
    rank: int | None = None
    """Of a launcher's: the rank that it blames."""
    rank_signal: int | None = None
    """The signal that ended that rank."""


class Exit(Struct, frozen=True):
    status: int | None
    """As wait() gives it."""
    oom_kill: Literal["cgroup", "host"] | None
    """Where the count of out-of-memory kills had just risen."""
    tracebacks: tuple[Traceback, ...] = ()
    """The latest few, oldest first. The job may have outlived any of them."""
    logged: Cause | None = None
    """What its last output says outside a traceback, as Slurm and NCCL do."""
    slurm_state: str | None = None
    """Slurm's word for this very end, such as TIMEOUT."""


class Rank(Struct, frozen=True):
    number: int
    world: int | None = None
    here: tuple[int, int] | None = None
    """The range of the ranks that were started on its host."""
    guessed: bool = False
    """The number is from its arguments or its order of start, and counts on its host alone."""


class Peers(Struct, frozen=True):
    """The job's other ranks on this host."""

    pids: tuple[int, ...]
    cpu_time: float
    """Of those that may run on this rank's cores, with their workers."""


class Tick(Struct, frozen=True):
    time: float
    wall_time: float
    job: Job
    ended: bool = False
    own_cpu_time: float = 0.0
    processes: tuple[Process, ...] = ()
    tracks: tuple[Track, ...] = ()
    """They arrive in batches, so they may lie many seconds before the tick."""
    gil: tuple[GilProfile, ...] = ()
    lines: tuple[SourceLine, ...] = ()
    edited_files: tuple[str, ...] = ()
    """Changed since the job started, so their text may not match its line numbers."""
    progress: Progress = Progress()
    waits: tuple[Wait, ...] = ()
    mounts: tuple[Mount, ...] = ()
    host: Host | None = None
    neighbours: tuple[Neighbour, ...] = ()
    limits: Limits | None = None
    runtime: Runtime | None = None
    gpus: tuple[Gpu, ...] = ()
    gpu_links: tuple[GpuLink, ...] = ()
    native: NativeDump | None = None
    missing: tuple[Missing, ...] = ()
    exit: Exit | None = None
    rank: Rank | None = None
    peers: Peers | None = None
    unreadable_files: tuple[str, ...] = ()
    source_gaps: tuple[SourceGap, ...] = ()
    refusal: str | None = None
    """The reason in `missing`, if it is for lack of permission that there are no stacks."""
    exec_time: float | None = None
    """When the trainer was last seen to have become another program."""
    fabric: Fabric | None = None
    model: ModelReading | None = None
    pipeline: PipelineReading | None = None
    setup: Setup | None = None
    records: Records | None = None
    allowance: Allowance | None = None
    learning: Learning | None = None

    @property
    def trainer(self) -> Process | None:
        return next((each for each in self.processes if each.role == "trainer"), None)

    def rank_of(self, process: Process | None) -> int | None:
        """Its trainer's in the job that was found or, with no such job, what it was told."""
        if self.rank:
            return self.rank.number
        return process.rank if process else None

    @property
    def workers(self) -> list[Process]:
        return [each for each in self.processes if each.role == "worker"]
