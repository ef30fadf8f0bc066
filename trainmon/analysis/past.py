"""The long window: the little that is kept of ticks that have left the short one."""

import math
from dataclasses import dataclass, field

from trainmon.analysis.hangs.spin import Spin
from trainmon.analysis.hangs.standstill import Standstill, Stays
from trainmon.analysis.host.memory import MemoryUse
from trainmon.analysis.ledger.ledger import Ledger
from trainmon.analysis.steps.decline import Period
from trainmon.schema.report import Kind, NativeCheck


@dataclass(frozen=True)
class Past:
    began: float = math.inf
    has_stepped: bool = False
    ledger: Ledger = field(default_factory=Ledger)
    levels: tuple[MemoryUse, ...] = ()
    longest_waits: Stays = field(default_factory=dict)
    standstill: Standstill | None = None
    native: NativeCheck | None = None
    periods: tuple[Period, ...] = ()
    spin: Spin | None = None
    idle_since: float | None = None
    shown: tuple[Kind, ...] = ()
    """The findings of a tick ago. A warning that sits on its threshold must not flicker."""
