"""Says in which moments of the window a finding's loss fell."""

from collections.abc import Mapping, Sequence

from trainmon.analysis.summary import Summary
from trainmon.schema.report import HANGS, Finding, Kind, Phase

_SHOWS_IN: dict[Kind, tuple[Phase, ...]] = {
    "slow_workers": ("data",),
    "uneven_workers": ("data",),
    "worker_restart": ("data",),
    "loader_in_main": ("data",),
    "slow_storage": ("data", "other"),
    "batch_transfer": ("data", "transfer"),
    "checkpoint": ("checkpoint",),
    "validation": ("validation",),
    "logging": ("logging",),
    "recompile": ("compile",),
}
_SURELY = 0.3


def stall_at(
    time: float,
    phases: Mapping[Phase, float] | None,
    is_new: bool,
    summary: Summary,
    findings: Sequence[Finding],
) -> Kind | None:
    """A loss without a phase of its own cannot be placed, and marks what `is_new`."""
    for each in findings:
        if each.kind in HANGS:
            still = summary.standstill
            return each.kind if (time > still.since if still else is_new) else None
        if phases and each.kind in _SHOWS_IN:
            share = sum(phases.get(phase, 0.0) for phase in _SHOWS_IN[each.kind])
            if share >= min(_SURELY, each.cost / 2):
                return each.kind
        elif each.kind in _SHOWS_IN and summary.trainer:
            return None  # Its samples are still to come.
        elif is_new and each.cost and (each.kind != "gpu_starved" or each is findings[0]):
            return each.kind
    return None
