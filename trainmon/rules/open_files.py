"""A process of the job nears its limit on open files."""

import math

from trainmon.analysis.host.descriptors import Descriptors
from trainmon.analysis.summary import Summary
from trainmon.frameworks.dialect import Change
from trainmon.rules.actions import action_of, edit
from trainmon.rules.foresight import fails_in, leaks, outlives_the_run, reaches, runs_out
from trainmon.rules.support import Claim
from trainmon.schema.allowance import DescriptorKind, OpenFiles
from trainmon.schema.report import Action
from trainmon.units import number, timespan

_NEARLY_ALL = 0.9  # Of 1,024, that leaves what the workers of one more loader take.
_AMPLE = 65536  # Far higher limits slow programs that close every descriptor before an exec.
_NEWEST: dict[DescriptorKind, str] = {
    "tensors": "tensors that came from another process, such as a worker",
    "sockets": "sockets",
    "pipes": "pipes",
    "files": "files",
}
_CLOSE: dict[DescriptorKind | None, str] = {
    "tensors": "Where the loop keeps a part of a batch, such as its labels, keep a .clone() of "
    "it: each tensor from a worker holds a descriptor.",
    "sockets": "Close each connection after its use, or use one for all requests.",
    "pipes": "Look for subprocesses, pools or loaders that are started again and never ended.",
    "files": "Close each file after its use, with `with open(...)`, or keep fewer of them open.",
    None: "Look for files, connections or batches that are kept from every step.",
}


def judge(summary: Summary) -> Claim | None:
    pressed = (
        each
        for each in summary.host.descriptors
        if _leaks(summary, each) or reaches(summary, each.full, _NEARLY_ALL)
    )
    files = min(pressed, key=lambda each: (each.time_left, -each.full), default=None)
    if files is None:
        return None
    latest, is_leak = files.latest, _leaks(summary, files)
    sentence = f"{_who(summary, files)} has {files.used:,} files open, of {files.size:,} allowed."
    evidence = [f"`ls -l /proc/{latest.pid}/fd` lists them."]
    if latest.newest:
        evidence.insert(0, f"Most of the newest are {_NEWEST[latest.newest]}.")
    advice = [_raise_the_limit(summary, latest), edit(_CLOSE[latest.newest])]
    if files.growth and is_leak:
        sentence += (
            f" At {number(files.growth.rate)} more a second, it runs out in "
            f"{timespan(files.time_left)}."
        )
        evidence.insert(0, f"Their number has risen steadily for {timespan(files.growth.seconds)}.")
        advice.reverse()  # A higher limit only puts the failure off.
    return Claim(
        kind="resource_limit",
        summary=sentence,
        evidence=evidence,
        advice=advice,
        fails_in=fails_in(files) if is_leak else math.inf,
    )


def notes(summary: Summary) -> list[str]:
    """Growth that may yet stop, as when each shard of a data set is opened once."""
    rising = [each for each in summary.host.descriptors if runs_out(summary, each)]
    if not rising or judge(summary):
        return []
    return [
        f"{_who(summary, each)} has opened {number(each.growth.rate)} more files a second for "
        f"{timespan(each.growth.seconds)}, and has {each.used:,} of {each.size:,} allowed."
        for each in rising
        if each.growth
    ]


def _leaks(summary: Summary, files: Descriptors) -> bool:
    if not leaks(summary, files) or outlives_the_run(summary, files.time_left):
        return False
    # A worker that ends with the epoch closes all that it has opened.
    loader, epoch = summary.pace.loader, summary.pace.epoch
    is_renewed = _is_worker(summary, files) and loader and loader.persistent_workers is False
    left = epoch.seconds_left if is_renewed and epoch else None
    return left is None or left >= files.time_left


def _is_worker(summary: Summary, files: Descriptors) -> bool:
    return files.latest.pid != summary.ticks[-1].job.pid


def _who(summary: Summary, files: Descriptors) -> str:
    return "A worker" if _is_worker(summary, files) else "The trainer"


def _raise_the_limit(summary: Summary, files: OpenFiles) -> Action:
    higher = min(files.hard_limit, max(_AMPLE, 2 * files.soft_limit))
    if higher <= files.soft_limit:
        return edit(
            "Its hard limit is no higher. An administrator can raise that, as can "
            "docker run --ulimit nofile."
        )
    change = Change(
        {"ulimit -Sn": higher},
        words=f"run `ulimit -Sn {higher}` before the job starts",
        also=f"`prlimit --pid {files.pid} --nofile={higher}:` does it for the running process.",
    )
    return action_of(summary, change)
