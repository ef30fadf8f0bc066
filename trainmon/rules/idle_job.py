"""A hang, as far as it shows without stacks: nothing in a job that trains does any work."""

import re

from trainmon.analysis.hangs.idleness import Idleness
from trainmon.analysis.hangs.standstill import LONGER_THAN_A_PAUSE
from trainmon.analysis.summary import Summary
from trainmon.rules.hangs import is_stopped, waits_on
from trainmon.rules.support import Claim
from trainmon.schema.report import Kind
from trainmon.schema.tick import WaitKind
from trainmon.units import duration

_INTERACTIVE = re.compile(r"ipykernel|ipython|^\S*python[\d.]*( -\w)*$")
_STUCK: tuple[WaitKind, ...] = ("file_lock", "lock", "file")


def idle_job_claim(summary: Summary, kind: Kind) -> Claim | None:
    idle = summary.hangs.idleness
    if idle is None or not _is_meant_to_work(summary, idle):
        return None
    stuck = next((w for w in idle.workers if w.kind in _STUCK or is_stopped(w)), None)
    if kind != ("loader_hang" if stuck else "blocked"):
        return None
    who = f"worker {stuck.usage.latest.pid}" if stuck else "the trainer"
    return Claim(
        kind=kind,
        summary=f"No sign of progress for {duration(idle.seconds)}: {who} "
        f"{waits_on(stuck or idle.trainer)}.",
        cost=1.0,
        evidence=["Nothing in the job uses a CPU or a GPU."],
        advice=["Look at the end of the job's output, and check that its mounts answer."],
    )


def _is_meant_to_work(summary: Summary, idle: Idleness) -> bool:
    """A notebook may rest, a script may sleep, and a rank may wait for one on another host."""
    last, kind = summary.ticks[-1], idle.trainer.kind
    if is_stopped(idle.trainer):
        return True
    if _INTERACTIVE.search(last.job.command) or (summary.in_a_group and not last.rank):
        return False
    if kind == "file_lock" or (idle.workers and kind != "sleep"):
        return True
    runs_torch = summary.runtime is None or summary.runtime.torch is not False
    return idle.seconds >= LONGER_THAN_A_PAUSE and runs_torch
