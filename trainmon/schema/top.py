"""What `trainmon top` shows. Its JSON form is a public contract."""

from msgspec import Struct, field

from trainmon.schema.jobs import JobRow


class JobGpu(Struct, frozen=True):
    index: int
    uuid: str
    mig_instance: int | None
    load: float | None
    """Of the whole card, over the last 10 s or so."""
    job_memory_bytes: int | None
    share: float
    """The part of a card that counts as this job's. Jobs and MIG instances split one evenly."""

    def lost_part(self, cost: float) -> float:
        """What another job uses of a shared card meanwhile is not lost."""
        if self.share < 1 and self.mig_instance is None and self.load is not None:
            return min(cost, round(1 - self.load, 1))
        return cost


class TopRow(JobRow, frozen=True, kw_only=True):
    """A job's ranks on one host. `verdict` and all after it are from the latest look."""

    host: str
    slurm_job: str | None = None
    gpus: list[JobGpu] | None = None
    """Empty if it is surely on none."""
    seconds_since_look: float | None = None
    verdict: str | None = None
    """None before the first look. A later version on another host may know more kinds."""
    summary: str | None = None
    cost: float | None = None
    """That of the finding which is the verdict."""
    steps_per_second: float | None = None
    seconds_left: float | None = None
    line: str | None = None
    """As in "train.py:88"."""
    advice: str | None = None
    stacks_problem: str | None = None
    """Why the verdict rests on the kernel's counters and the GPUs alone."""

    @property
    def cards(self) -> float:
        return sum(gpu.share for gpu in self.gpus or ())

    @property
    def lost_cards(self) -> float:
        return sum(gpu.share * gpu.lost_part(self.cost or 0.0) for gpu in self.gpus or ())

    @property
    def gpu_load(self) -> float | None:
        loads = [gpu.load for gpu in self.gpus or () if gpu.load is not None]
        return sum(loads) / len(loads) if loads else None


class Top(Struct, frozen=True, kw_only=True):
    schema: int = 1
    jobs: list[TopRow]
    """The most wasteful first."""
    problems: list[str] = field(default_factory=list)
    """Why jobs may be missing."""
    complete: bool = False
    """Every job that was there at the start has had its first look."""


def by_waste(jobs: list[TopRow]) -> list[TopRow]:
    """Findings by the GPUs and then the time that they lose, and the rest by their idle GPUs."""

    def waste(job: TopRow) -> tuple[bool, float, float, bool, float]:
        load = 1.0 if job.gpu_load is None else job.gpu_load
        # Coarse, so that rows do not change places with each reading.
        idle = 0.0 if job.verdict == "healthy" else round(job.cards * (1 - load), 1)
        has_finding, is_in_doubt = job.cost is not None, job.verdict != "healthy"
        return has_finding, job.lost_cards, job.cost or 0.0, is_in_doubt, idle

    return sorted(sorted(jobs, key=lambda job: (job.host, job.pid)), key=waste, reverse=True)
