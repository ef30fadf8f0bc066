"""The part of a tick that says what the job may still use."""

from typing import Literal

from msgspec import Struct

DescriptorKind = Literal["tensors", "sockets", "pipes", "files"]
"""`tensors` are those that torch shares between processes, each of which holds a descriptor."""


class OpenFiles(Struct, frozen=True, omit_defaults=True):
    pid: int
    count: int
    soft_limit: int
    hard_limit: int
    newest: DescriptorKind | None = None
    """What most of its highest descriptors are."""


class Allowance(Struct, frozen=True, omit_defaults=True):
    ends_at: float | None = None
    """The wall time at which the scheduler will end the job."""
    confirmed: bool = False
    """Slurm itself said so. The job's variable misses a later change of the limit."""
    slurm_job: str | None = None
    open_files: tuple[OpenFiles, ...] = ()
    """Of the trainer, and of the worker that has about the most."""
