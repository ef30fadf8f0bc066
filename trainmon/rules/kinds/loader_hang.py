"""The trainer waits for a batch that no worker is working on."""

from trainmon.analysis.hangs.standstill import Standstill
from trainmon.analysis.stacks import patterns
from trainmon.analysis.summary import Summary
from trainmon.frameworks.pattern import any_found
from trainmon.rules.hangs import awaits_workers, hang_claim, is_stopped, stack_in_words, waits_on
from trainmon.rules.idle_job import idle_job_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.schema.samples import Stack

_AFTER_A_FORK = (
    "A forked worker inherits locks and connections in whatever state they were. Open clients "
    'inside the worker, or pass multiprocessing_context="spawn".'
)
_TIMEOUT = "Pass timeout= to the DataLoader, so that the job fails where it now hangs."


def judge(summary: Summary) -> Claim | None:
    if summary.trainer is None:
        return idle_job_claim(summary, "loader_hang")
    still = summary.hangs.standstill
    if still is None or not (still.overdue and awaits_workers(still)) or is_stopped(still.trainer):
        return None
    if any(each.works for each in (still.trainer, *still.workers, *still.others)):
        return None
    idle = "No worker uses a CPU or reads anything."
    stacks = _stuck_workers(summary, still)
    suspects = (w for w in still.workers if w.usage.latest.pid in stacks or is_stopped(w))
    waiting = (w for w in still.workers if w.kind not in ("pipe", None))
    worker = next(suspects, None) or next(waiting, None)
    if worker is None:
        state = "its workers are idle" if still.workers else "it has no worker left"
        reason = f"the trainer waits for a batch, but {state}"
        advice = ["A batch or a worker was lost: check /dev/shm and `dmesg`.", _TIMEOUT]
        at = summary.code.location(still.site)
        return hang_claim("loader_hang", still, reason, at, [idle], advice)
    pid = worker.usage.latest.pid
    stack = stacks.get(pid, ())
    site = summary.code.site(stack)
    location = summary.code.location(site) if site else None
    reason = f"the trainer waits for worker {pid}, which {waits_on(worker)}"
    evidence = [idle, *([f"The worker's stack: {stack_in_words(stack)}."] if stack else [])]
    if is_stopped(worker):
        remedy = f"Resume it with `kill -CONT {pid}`."
    elif worker.kind == "lock":
        remedy = _AFTER_A_FORK
    else:
        remedy = "Check whatever the worker waits for, and give that call a timeout."
    reason += f", at {location}" if location else ""
    return hang_claim("loader_hang", still, reason, location, evidence, [remedy, _TIMEOUT])


def _stuck_workers(summary: Summary, still: Standstill) -> dict[int, Stack]:
    """The usual stack of each worker that is not just waiting for its next request."""
    tracks = (each for tick in summary.ticks for each in tick.tracks if each.end > still.since)
    stuck = {}
    for track in tracks:
        stack = max(track.totals, key=lambda each: each[1])[0]
        if patterns.WORKER_LOOP.found_in(stack[:1]):
            stuck[track.pid] = () if any_found(patterns.QUEUE_GET, stack[1:2]) else stack
    return {pid: stack for pid, stack in stuck.items() if stack}


RULE = Rule(title="The loader hangs", judge_hang=judge)
