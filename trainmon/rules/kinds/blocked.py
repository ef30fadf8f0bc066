"""The trainer sleeps on one line, spins or retries, and nothing is working to end that."""

from trainmon.analysis.hangs.spin import Spin
from trainmon.analysis.hangs.standstill import LONGER_THAN_A_PAUSE, LONGER_THAN_ANY_STEP, Standstill
from trainmon.analysis.ranks.waiting import calls_a_collective
from trainmon.analysis.summary import Summary
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.origin import origin_of
from trainmon.rules.hangs import (
    awaits_workers,
    hang_claim,
    is_stopped,
    no_progress,
    stack_in_words,
    waits_on,
)
from trainmon.rules.idle_job import idle_job_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.schema.tick import WaitKind
from trainmon.units import percent, place

_LOCK_LIBRARIES = (Pattern("torch/utils/file_baton.py"), Pattern("filelock/"))
_AWAITING_RANKS = ("communication", "backward")
_PROMPTS = (Pattern("ipykernel/"), Pattern("IPython/"), Pattern("_pyrepl/"))
_ONLY_OUTSIDERS_END: tuple[WaitKind, ...] = ("terminal", "file_lock")
_REMEDIES: dict[WaitKind | None, str] = {
    "file_lock": "End the process that holds the lock, or give this job a lock file of its own.",
    "sleep": "If it polls for a lock or marker file, remove the one that an earlier run left.",
    "terminal": "Answer the prompt in the job's terminal, or run it with prompts switched off.",
    "network": "Check the peer, and give the call a timeout.",
    "file": "Check that the mount still answers.",
    "lock": "Look for a thread that has died, or that waits in turn for this one.",
    "child": "Look at what its child process waits for.",
}


def judge(summary: Summary) -> Claim | None:
    if summary.trainer is None:
        return idle_job_claim(summary, "blocked")
    spin, still = summary.hangs.spin, summary.hangs.standstill
    if spin and spin.overdue and (spin.busy or spin.loop.loop.does == "requests"):
        # A wait for other ranks spins too, and on a GPU it may land on any line.
        awaits_ranks = summary.in_a_group and summary.gpu.computing and still is not None
        if not (awaits_ranks or calls_a_collective(spin.stack)):
            return _spinning(summary, spin)
    if still is None:
        return None
    location = summary.code.location(still.site)
    if is_stopped(still.trainer) and not still.trainer.works:
        resume = f"Resume it with `kill -CONT {still.trainer.usage.latest.pid}`, or `fg`."
        reason = f"the job {waits_on(still.trainer)}, at {location}"
        return hang_claim("blocked", still, reason, location, [], [resume])
    if not still.overdue or awaits_workers(still) or _may_end_by_itself(summary, still):
        return None
    if still.awaits_gpu and summary.pace.has_stepped and still.seconds >= LONGER_THAN_ANY_STEP:
        reason = f"the trainer has not left {location}, where it waits for the GPU"
        evidence = [f"GPU load is {percent(summary.gpu.load)}, which a hung kernel shows too."]
        advice = ["Look for a kernel that never ends, and for Xid errors in `dmesg`."]
        return hang_claim("blocked", still, reason, location, evidence, advice)
    helpers = [] if still.trainer.kind in _ONLY_OUTSIDERS_END else still.workers + still.others
    if still.awaits_gpu or any(each.works for each in (still.trainer, *helpers)):
        return None
    reason = f"the trainer {waits_on(still.trainer)}, at {location}"
    evidence = ["Nothing in the job uses a CPU or moves data to end the wait."]
    return hang_claim("blocked", still, reason, location, evidence, _advice(still))


def _spinning(summary: Summary, spin: Spin) -> Claim:
    location, at = summary.code.location(spin.site), spin.loop
    loop = place(at.file, at.loop.line)
    if spin.busy:
        reason = f"the trainer spins in the loop at {loop}, and no counter moves"
        advice = [f"Find why the loop at {loop} never ends."]
        if summary.trainer and summary.trainer.phase_of[spin.stack] == "data":
            advice = [
                "If that loop reads from an iterator or a generator, it has run out: make a "
                "fresh one for each pass."
            ]
    else:
        waits = (wait for tick in summary.ticks for wait in tick.waits if wait.kind == "network")
        peers = (wait.obstacle.name for wait in waits if wait.obstacle)
        peer = summary.living[-1].progress.peer or next(peers, None) or "its server"
        reason = f"the trainer keeps retrying a request to {peer}, at {location}"
        advice = [
            f"Check why {peer} fails or refuses the request.",
            "Limit the retries, or make the request from a background thread.",
        ]
    evidence = [
        "No step passes, and no data moves.",
        f"The trainer's stack: {stack_in_words(spin.stack)}.",
    ]
    return no_progress("blocked", spin.seconds, reason, location, evidence, advice)


def _may_end_by_itself(summary: Summary, still: Standstill) -> bool:
    trainer, stack = summary.trainer, still.stack
    phase = trainer.phase_of[stack] if trainer else "other"
    if calls_a_collective(stack) or (summary.in_a_group and phase in _AWAITING_RANKS):
        return True  # Other ranks may be at work.
    own_code = any(origin_of(frame.file) == "user" for frame in stack)
    if not own_code and (any_found(_PROMPTS, stack) or still.trainer.kind in ("terminal", "other")):
        return True  # It is idle until someone gives it work.
    in_training = summary.pace.has_stepped or any(
        at.loop.trains for at in summary.code.loops(stack)
    )
    if in_training or still.trainer.kind == "file_lock" or any_found(_LOCK_LIBRARIES, stack):
        return False
    loops = summary.code.loops_at(still.site)
    polling = still.trainer.polls and bool(loops) and loops[-1].loop.conditional
    left = still.trainer.obstacle.seconds_left if still.trainer.obstacle else None
    timed = still.trainer.kind == "sleep" and not polling
    return timed and still.seconds + (left or 0.0) < LONGER_THAN_A_PAUSE


def _advice(still: Standstill) -> list[str]:
    thread = still.trainer
    if thread.kind == "pipe" and thread.obstacle:
        if thread.obstacle.writing:
            return ["Drain the pipe: its reader has stalled. Or send the output to a file."]
        return ["Check the process at the pipe's other end: it has stopped writing."]
    if thread.kind == "sleep" and not thread.polls:
        return ["Take the sleep out, or shorten it."]
    return [
        _REMEDIES.get(thread.kind, "Check whatever that line waits for, and give it a timeout.")
    ]


RULE = Rule(title="Blocked", judge_hang=judge)
