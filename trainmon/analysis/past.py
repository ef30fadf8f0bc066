"""The long window: the little that is kept of ticks that have left the short one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from trainmon.analysis.memory import Level
from trainmon.analysis.stalls import Stall
from trainmon.analysis.standstill import Standstill
from trainmon.records.report import EventKind, NativeCheck
from trainmon.records.samples import Frame


@dataclass(frozen=True)
class Past:
    began: float = math.inf
    has_stepped: bool = False
    stalls: Mapping[EventKind, Stall] = field(default_factory=dict)
    levels: tuple[Level, ...] = ()
    longest_waits: Mapping[Frame, float] = field(default_factory=dict)
    standstill: Standstill | None = None
    native: NativeCheck | None = None
    idle_since: float | None = None
