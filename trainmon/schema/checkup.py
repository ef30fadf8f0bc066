"""What `trainmon doctor` finds. Its JSON form is a public contract."""

from msgspec import Struct


class Check(Struct, frozen=True):
    name: str
    ok: bool
    summary: str
    command: str | None = None
    """The narrowest fix, to paste."""


class Checkup(Struct, frozen=True, kw_only=True):
    schema: int = 1
    checks: list[Check]
