"""Puts a crash, or an end short of the run, ahead of what was found while the job lived."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from trainmon.analysis.hangs.death import End
from trainmon.analysis.hangs.ending import CAUSES, how_it_ended, raised_in, signal_name
from trainmon.analysis.host.memory import PoolName
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import changes_training
from trainmon.rules.losses import loss_of
from trainmon.rules.support import Claim
from trainmon.rules.verdict import Diagnosis
from trainmon.schema.pace import Run
from trainmon.schema.report import FAILURES, Action, Finding, Location
from trainmon.schema.tick import Cause
from trainmon.units import rank_list, size, speed, timespan

_UNTIL_THEN = " Until then: "
_LAST_READING = 5.0  # Seconds. Counters are read at least that often, and the run goes on between.
_NEARLY_DONE = 0.95  # Of the run. A count of its updates may be off by a batch in each epoch.
_POOLS: dict[PoolName, str] = {
    "cgroup": "its memory",
    "host": "its memory",
    "shm": "its use of /dev/shm",
    "gpu": "its GPU memory",
}
_OF_MEMORY = ("gpu_memory", "host_memory", "shared_memory", "worker_killed", "worker_gone")
_READ_THE_OUTPUT = "Read the end of the job's output. trainmon keeps none of its text."
_FREE_SPACE = "Free space where it writes (`df -h`, `quota`), or keep fewer checkpoints."
_CHECK_THE_FILE = "The file that it was writing may be cut off: check it before you resume."
_ADVICE: dict[Cause | None, list[str | Action]] = {
    "time_limit": ["Resume from the last checkpoint, and ask for more time, with --time."],
    "node_failure": [
        "Resume from the last checkpoint. `sinfo -R` says which node failed, and why."
    ],
    "gpu_memory": [
        "Check that nothing else uses the GPU, and that no tensor is kept from step to step.",
        changes_training(
            "Use a smaller batch, and accumulate gradients to make up for it.",
            "Batch norm and losses that compare samples then see smaller batches.",
        ),
    ],
    "open_files": [
        "Look for files that are never closed, and for batches from workers that are kept.",
        "If it needs that many, raise the limit with `ulimit -n`.",
    ],
    "shared_memory": [
        "Enlarge /dev/shm, with docker --shm-size or a pod's emptyDir in memory.",
        "Or lower the DataLoader's prefetch_factor, so that fewer batches are in flight.",
    ],
    "host_memory": ["Look for what it keeps from step to step, or give it more memory."],
    "disk_full": [_FREE_SPACE, _CHECK_THE_FILE],
    "write_failed": [_FREE_SPACE, _CHECK_THE_FILE],
    "worker_killed": ["Look in `dmesg` for a kill for lack of memory, which is the usual sender."],
    "worker_gone": ["Run it with num_workers=0, so that the worker's own error shows."],
    "collective_timeout": [
        "The rank that timed out was only waiting. See what the others were doing at that time."
    ],
    "peer_gone": ["Read the output of the other ranks: one of them, or the network, failed first."],
}


def led_by_the_end(
    found: Diagnosis,
    summary: Summary,
    end: End,
    earlier: Sequence[Finding],
    ranks: Sequence[int] = (),
) -> Diagnosis:
    """`earlier` are the last findings that it had. Of several ranks, `ranks` failed first."""
    if end.crashed:
        crash = loss_of(_crash(summary, end, earlier, ranks), None, summary).finding
        if len(ranks) > 1:
            crash = replace(crash, rank=None)
        findings = [crash, *found.findings]
        return Diagnosis("crashed", crash.summary, findings, found.losses, until_then=found)
    if end.was_stopped or not _is_short(summary):
        return found
    status = "though with status 0" if end.outcome == 0 else "for no reason that can be seen"
    sentence = f"The job ended short of its run, at {_reached(summary.pace.run)}, {status}."
    return found._replace(summary=sentence + _UNTIL_THEN + found.summary, until_then=found)


def early_end_in(summary: str) -> str:
    """The part of a report's summary that says so, to go before another. Or else nothing."""
    sentence, link, _ = summary.partition(_UNTIL_THEN)
    return sentence + link if link else ""


def _is_short(summary: Summary) -> bool:
    run = summary.pace.run
    if run is None:
        return False
    if run.update is not None and run.updates:
        done = run.update / run.updates
    elif run.epoch is not None and run.epochs:
        done = run.epoch / run.epochs
    else:
        return False
    unseen = summary.ticks[-1].time - summary.living[-1].time + _LAST_READING
    return done < _NEARLY_DONE and (run.seconds_left is None or run.seconds_left > unseen)


def _reached(run: Run | None) -> str | None:
    if run and run.update is not None and run.updates:
        return f"update {run.update:,} of {run.updates:,}"
    if run and run.epoch is not None and run.epochs:
        return f"epoch {run.epoch:,} of {run.epochs:,}"
    return None


def _crash(summary: Summary, end: End, earlier: Sequence[Finding], ranks: Sequence[int]) -> Claim:
    raised = raised_in(end, summary.code)
    location = raised.location if raised else _last_seen(summary)
    if end.was_imposed:  # No rank and no line is to blame.
        location, ranks = None, ()
    lead = "The job crashed"
    if ranks:
        lead = f"{rank_list(ranks).capitalize()} failed" + " first" * (len(ranks) == 1) + ","
    cause = f": {CAUSES[end.cause]}" if end.cause in CAUSES else ""
    sentence = f"{lead} {_how(end, raised.location if raised else None)}".rstrip(", ") + f"{cause}."
    if end.was_imposed:
        sentence = f"The job was ended{cause}."
    evidence = [how_it_ended(f"Rank {ranks[0]}" if len(ranks) == 1 else "The job", end)]
    if location and not raised:
        evidence.append(f"It was last seen at {location}, which need not be where it failed.")
    if reached := _reached(summary.pace.run):
        evidence.append(f"It had reached {reached}.")
    return Claim(
        kind="crashed",
        summary=sentence,
        cost=1.0,
        location=location,
        evidence=[*evidence, *_what_grew(summary, end), *_warnings(earlier)],
        advice=_ADVICE.get(end.cause) or _general_advice(end),
        fails_in=0.0,
        ranks=tuple(ranks),
    )


def _how(end: End, location: Location | None) -> str:
    if end.traceback:
        return f"with {end.traceback.type}" + (f" at {location}" if location else "")
    if name := signal_name(end):
        return f"by {name}"
    return "" if end.outcome is None else f"with status {end.outcome}"


def _last_seen(summary: Summary) -> Location | None:
    stacks = summary.hangs.ending.last_stacks if summary.hangs.ending else []
    return next((each.location for each in stacks if each.process == "trainer"), None)


def _what_grew(summary: Summary, end: End) -> Iterator[str]:
    """Beside an exception that has nothing to do with memory, growth would mislead."""
    if end.cause not in _OF_MEMORY and (end.cause or end.traceback):
        return
    growing = sorted(summary.host.pools, key=lambda each: each.time_left, reverse=True)
    for name, pool in {_POOLS[each.name]: each for each in growing}.items():
        if pool.growth:
            yield (
                f"Before that, {name} grew by {speed(pool.growth.rate)} for "
                f"{timespan(pool.growth.seconds)}, until {size(pool.used)} of {size(pool.size)} "
                "were in use."
            )


def _warnings(earlier: Sequence[Finding]) -> Iterator[str]:
    for each in earlier:
        if each.kind in (*FAILURES, "memory_pressure") and each.kind != "crashed":
            yield f"Before that, {each.kind}: {each.summary}"


def _general_advice(end: End) -> list[str | Action]:
    name = None if end.traceback else signal_name(end)
    if name == "SIGKILL":
        return ["If nobody killed it, look in `dmesg` and in the scheduler's log."]
    if name:
        return [_READ_THE_OUTPUT, "With PYTHONFAULTHANDLER=1, Python prints the line of a fault."]
    return [_READ_THE_OUTPUT]
