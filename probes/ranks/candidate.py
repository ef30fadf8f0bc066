"""What can be seen, from outside, of whether a process is a rank."""

import re
from functools import cached_property, lru_cache
from posixpath import basename

from trainmon.frameworks.catalogue import LAUNCHERS
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import Target

COMMUNICATION_THREADS = ("pt_gloo", "gloo_", "pt_nccl")
"""How the names begin that torch 2.5 and later give a process group's threads."""

_LAUNCHERS = LAUNCHERS | {"conda", "mamba"}
_TORCH = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
_OPEN_MPI = tuple(f"OMPI_COMM_WORLD_{n}" for n in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE"))
_PMI = ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS")
_SLURM = ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID", "")
_SCHEMES = (_TORCH, _OPEN_MPI, _PMI, _SLURM)
"""The variables for the rank and the number of ranks, in the job and on this host."""
_MEETING = ("MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RUN_ID")
_STEP = ("SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid")
_VARIABLES = {*sum(_SCHEMES, ()), *_MEETING, *_STEP, "NODE_RANK"}
_RANK_ARGUMENT = re.compile(r"(?:^| )--(?:local[-_])?rank[ =](\d{1,9})(?: |$)")
_NUMBER = re.compile(r"[0-9]{1,9}")

Numbers = tuple[int | None, int | None, int | None, int | None]


def is_launcher(pid: int) -> bool:
    words = procfs.arguments(pid)[:4]
    script = next((n for n, word in enumerate(words) if word.endswith(".py")), len(words))
    return not _LAUNCHERS.isdisjoint(map(basename, words[:script]))


def rank_variable(pid: int) -> int | None:
    """The number that it was started with, whether or not it has any peers."""
    names = [scheme[0] for scheme in (_TORCH, _OPEN_MPI, _SLURM)]
    variables = procfs.environment(pid, names) or {}
    values = (variables.get(name, "") for name in names)
    return next((int(value) for value in values if _NUMBER.fullmatch(value)), None)


def runs_torch(target: Target) -> bool | None:
    """None if we may not look."""
    try:
        return _has_loaded_torch(target)
    except PermissionError:
        return None
    except LookupError:
        return False


@lru_cache(maxsize=1024)
def _has_loaded_torch(target: Target) -> bool:
    """Raises where the answer may change. Reading `maps` takes the process's memory lock."""
    files = procfs.mapped_files(target.pid)
    if files is None:
        raise PermissionError
    if not any("libtorch" in path for path, _ in files):
        raise LookupError
    return True


class Candidate:
    def __init__(self, pid: int, stat: procfs.Stat) -> None:
        self.pid, self.parent, self.name = pid, stat.parent, stat.name
        self.target = Target(pid, stat.started)
        self.above: Candidate | None = None
        """Its nearest ancestor among the candidates."""
        # These reads can hang. Before Python 3.12, a cached property would then lock out all.
        self.variables = procfs.environment(pid, _VARIABLES) or {}
        self.launches = is_launcher(pid)

    @property
    def inherits(self) -> bool:
        """Every child of a rank has that rank's variables."""
        return self.above is not None and self.above.variables == self.variables

    @property
    def declared(self) -> bool:
        """It was started with torch's own variables for a rank."""
        rank, world, local, _ = self.numbers(_TORCH)
        return world is not None and (rank, local) != (None, None) and not self.inherits

    @cached_property
    def joined(self) -> bool:
        """It has the threads of a process group."""
        threads = procfs.numbered(f"/proc/{self.pid}/task") or ()
        return any(communicates(self.pid, thread) for thread in threads)

    @property
    def meeting(self) -> tuple[str | int | None, ...]:
        """Where it meets its peers. Two containers may each have the same address."""
        place = tuple(map(self.variables.get, _MEETING))
        return *place, procfs.link(f"/proc/{self.pid}/ns/net") if place[1] else self.parent

    @property
    def step(self) -> tuple[str | None, ...] | None:
        """The Slurm step or MPI job that it is a task of."""
        step = tuple(map(self.variables.get, _STEP))
        several = any((world or 0) > 1 for _, world, _, _ in map(self.numbers, _SCHEMES[1:]))
        return step if several and any(step[1:]) and not self.inherits else None

    @property
    def rank_argument(self) -> int | None:
        found = _RANK_ARGUMENT.search(" ".join(procfs.arguments(self.pid)))
        return int(found[1]) if found else None

    def schemes(self) -> list[Numbers]:
        return list(map(self.numbers, _SCHEMES))

    def numbers(self, names: tuple[str, ...]) -> Numbers:
        rank, world, local, here = map(self.number, names)
        return rank, world, local, here

    def number(self, name: str) -> int | None:
        text = self.variables.get(name, "")
        return int(text) if _NUMBER.fullmatch(text) else None


def communicates(pid: int, thread: int) -> bool:
    return (procfs.read(f"/proc/{pid}/task/{thread}/comm") or "").startswith(COMMUNICATION_THREADS)
