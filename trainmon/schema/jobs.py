"""What `trainmon ps` lists. Its JSON form is a public contract."""

from msgspec import Struct


class JobRow(Struct, frozen=True):
    pid: int
    user: str | None
    command: str
    trainers: list[int]
    """The PIDs of its ranks on this host."""
    workers: list[int]
    seconds: float
    cpu: float
    """In cores, as a mean since it started."""
    memory_bytes: int
    cuda: bool | None


class JobList(Struct, frozen=True, kw_only=True):
    schema: int = 1
    jobs: list[JobRow]
