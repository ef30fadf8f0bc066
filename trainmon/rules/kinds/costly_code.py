"""Code in the step, outside the model, that no other kind explains."""

from collections import defaultdict
from itertools import groupby
from typing import Literal

from trainmon.analysis.host.usage import Usage
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.debugging import aid_in
from trainmon.analysis.stacks.evidence import is_importing
from trainmon.analysis.stacks.profile import Shares, hot_lines, only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.frameworks.pattern import Pattern, any_found
from trainmon.rules.gain import gain
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, line_shares, where
from trainmon.schema.report import Kind
from trainmon.schema.samples import Frame, Stack
from trainmon.schema.tick import WaitKind
from trainmon.units import number, percent

_Doing = Literal["child", "peer", "lock", "sleep", "copy", "python", "native"]
_WORDS: dict[_Doing, tuple[str, str]] = {
    "child": (
        "waits for a child process",
        "Run the command at {line} rarely or not at all, or start it once and read it later.",
    ),
    "peer": (
        "waits for a server",
        "Make the request at {line} less often, or from a background thread.",
    ),
    "lock": (
        "waits for a lock or another thread",
        "Do not wait at {line} in every step: collect the result in a later step.",
    ),
    "sleep": ("sleeps", "Take the sleep at {line} out, or shorten it."),
    "copy": ("copies", "Copy less often at {line}, or update one copy in place."),
    "python": ("runs Python", "Run {line} less often, or replace it with tensor operations."),
    "native": (
        "computes natively",
        "Run {line} less often or on less data, such as once in 100 steps.",
    ),
}
_MAKING_INPUTS = "Compute {line} once ahead of training, or in DataLoader workers."
_BY_FRAMES: dict[_Doing, tuple[Pattern, ...]] = {
    "child": (Pattern(("subprocess.py", "multiprocessing/")),),
    "peer": (Pattern(("socket.py", "ssl.py", "http/client.py")),),
    "lock": patterns.WAITS,
    "copy": (Pattern("copy.py"),),
}
_BY_SYSTEM_CALLS: dict[_Doing, tuple[WaitKind, ...]] = {
    "sleep": ("sleep",),
    "child": ("child", "pipe"),
    "peer": ("network", "socket"),
    "lock": ("lock", "file_lock"),
}
_WORTH_NAMING, _MUCH_FOR_INPUTS, _OFTEN = 0.02, 0.2, 3
_MORE_TELLING: tuple[Kind, ...] = (
    *("host_bound", "slow_storage", "gil_contention", "debug_mode", "gc"),
    *("sync_point", "slowing_down", "slow_rollout", "epoch_start"),
)


def judge(summary: Summary) -> Claim | None:
    trainer, usage = summary.trainer, summary.host.trainer_usage
    if trainer is None or usage is None or not (stacks := _outside_the_model(summary, trainer)):
        return None
    if summary.gpu.computing and summary.gpu.idle is None:
        return None  # An unseen GPU may be busy all the while.
    share, lines = sum(stacks.values()), hot_lines(stacks, trainer.code)
    if not lines or _occasions(trainer, stacks) < _OFTEN:
        return None
    first, cost, margin = lines[0], capped_by_gpu(summary, share), trainer.margin(share)
    doing = _doing(trainer, usage, stacks)
    does, advice = _WORDS[doing]
    feeds = sum(only(stacks, lambda stack: bool(trainer.reader.feeds_backward(stack))).values())
    if feeds > share / 2 and doing in ("native", "python", "copy"):
        advice = _MAKING_INPUTS
    evidence = line_shares(lines, "the trainer's time")
    if (steps := summary.pace.steps) and steps.per_second:
        evidence.append(f"That is {number(1000 * share / steps.per_second)} ms per step.")
    named = " and ".join(str(hot.location) for hot in lines[:3] if hot.share >= first.share / 3)
    return Claim(
        kind="costly_code",
        summary=f"Outside the model, the trainer {does} for {percent(share)} of the time, in "
        f"{where(first)}.",
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, workers_bound=True),
        location=first.location,
        evidence=evidence + gpu_evidence(summary),
        advice=[advice.format(line=named)],
    )


def _outside_the_model(summary: Summary, trainer: TrainerTime) -> Shares:
    """Grouped by the line of the training loop that calls it, without the small change."""
    code, reader = trainer.code, trainer.reader
    sleeping = only(trainer.within("forward"), lambda stack: code.tag(stack[-1]) == "sleep")
    generating = only(trainer.within("generation"), lambda s: reader.feeds_backward(s) is False)
    sampling = summary.loader.data_time.get("sampling", {})
    by_call: dict[Frame | None, Shares] = defaultdict(dict)
    for stack, share in (trainer.within("other") | sleeping | generating | sampling).items():
        if not (is_importing(stack) or aid_in(stack) or code.tag(stack[-1]) == "collect"):
            call = next(filter(reader.roles.trains, reversed(stack)), None)
            by_call[call][stack] = share
    found: Shares = {}
    for stacks in by_call.values():
        share = sum(stacks.values())
        usual = max(stacks, key=stacks.__getitem__)
        inner = _beneath(trainer, usual)
        waits = usual in sleeping or any(any_found(rows, inner) for rows in _BY_FRAMES.values())
        # Some work on the inputs is part of any step. Without source, all of it may be that.
        aside = waits or reader.feeds_backward(usual) is False
        if share >= (_WORTH_NAMING if aside else _MUCH_FOR_INPUTS + trainer.margin(share)):
            found |= stacks
    return found


def _occasions(trainer: TrainerTime, stacks: Shares) -> int:
    """What happened once says nothing of the long run."""
    seen = (
        sample.stack in stacks
        for sample in trainer.timeline
        if sample.stack in stacks or sample.phase != "other"
    )
    return sum(inside for inside, _ in groupby(seen))


def _doing(trainer: TrainerTime, usage: Usage, stacks: Shares) -> _Doing:
    half = sum(stacks.values()) / 2

    def share(wanted: tuple[Pattern, ...]) -> float:
        return sum(only(stacks, lambda stack: any_found(wanted, _beneath(trainer, stack))).values())

    for doing, rows in _BY_FRAMES.items():
        if share(rows) > half:
            return doing
    for doing, kinds in _BY_SYSTEM_CALLS.items():
        waited = usage.blocked_on(*kinds) / usage.seconds - trainer.share("data") * (
            doing != "sleep"
        )
        if waited > half and not (doing == "lock" and trainer.share("backward") > half):
            return doing
    held = sum((trainer.gil or {}).get(stack, 0.0) for stack in stacks)
    return "python" if held > half else "native"


def _beneath(trainer: TrainerTime, stack: Stack) -> Stack:
    site = trainer.site_of[stack]
    return stack[stack.index(site) :]


RULE = Rule(
    title="Costly code outside the model",
    judge=judge,
    phases=("other", "generation"),
    follows=HOST_LIMITS,
    refined_by=_MORE_TELLING,
)
