"""Collecting experience or generating text takes most of the time."""

from collections import defaultdict
from dataclasses import replace

from msgspec import structs

from trainmon.analysis.ledger.accounts import Account
from trainmon.analysis.ledger.bookings import outside_the_model
from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Hot, Shares, hot_lines, only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.frameworks.dialect import Change
from trainmon.origin import package_of
from trainmon.rules.actions import action_of, dialect_of, edit
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import HALVED, Claim, gpu_evidence, line_shares, where
from trainmon.schema.report import Action, Speedup
from trainmon.schema.samples import Stack
from trainmon.units import counted, percent

_MORE_ENVIRONMENTS = 4  # That removes most of the calls, and leaves rollouts of a useful length.
_ROOM_FOR_A_PROCESS = 0.6  # Idle cores. With less, it would mostly take the trainer's.
_LONG_WITHOUT_AN_UPDATE = 60.0  # Seconds. Until then, the updates that follow may take as long.


def judge(summary: Summary) -> Claim | None:
    trainer, entry = summary.trainer, summary.ledger.entries.get(Account("slow_rollout"))
    if trainer is None or entry is None or not entry.share:
        return None
    if not entry.recurs and sum(each.seconds for each in entry.episodes) < _LONG_WITHOUT_AN_UPDATE:
        return None
    if trainer.share("generation") > trainer.share("rollout"):
        return _generating(summary, trainer, entry)
    stacks = trainer.within("rollout")
    acting = only(stacks, lambda stack: _in_the_policy(stack, trainer))
    simulating = only(stacks, lambda stack: stack not in acting)
    share, in_policy = entry.cost, sum(acting.values()) * entry.cost / entry.share
    evidence = [f"Choosing actions takes {percent(in_policy)} of the time."]
    if processes := summary.loader.environments:
        simulating, who = summary.loader.helpers or simulating, "an environment process's time"
        evidence.append(
            f"The trainer waits for {counted(len(processes), 'environment')}, each a process."
        )
    else:
        who = "the trainer's time"
    lines = _by_function(hot_lines(simulating, trainer.code))
    removable = share - in_policy
    advice = [_more_environments(summary, entry, in_policy)]
    if lines and removable >= in_policy:
        text = f"Make the environment's step twice as fast, starting at {lines[0].location}."
        advice.insert(0, edit(text, lines[0].location, _halved(summary, entry, removable)))
        cpu = summary.host.cpu
        if not processes and cpu and cpu.idle >= _ROOM_FOR_A_PROCESS:
            advice.append(edit("Or run the environments in processes of their own."))
    else:
        removable, who = in_policy, "the trainer's time"
        lines = _by_function(_calls_of_the_model(acting, trainer))
    sentence = f"Collecting experience takes {percent(share)} of the time"
    evidence += line_shares(lines, who)
    return _claim(summary, entry, sentence, removable, lines, evidence, advice)


def _more_environments(summary: Summary, entry: Entry, in_policy: float) -> Action:
    """Each call of the policy then serves more, and costs about the same."""
    times = _MORE_ENVIRONMENTS
    change = dialect_of(summary).more_environments(times) or Change(
        words=f"give each 1/{times} of the steps, and call the policy once for all"
    )
    price = "Each rollout is then shorter, which changes returns and advantages."
    by = _gain(summary, entry, in_policy, removable=1 - 1 / times)
    action = action_of(
        summary,
        replace(change, effect="training", price=price),
        narrowed(summary, by),
        aim=f"Step {times} times as many environments at once",
    )
    return structs.replace(action, times=times)


def _halved(summary: Summary, entry: Entry, cost: float) -> Speedup:
    return narrowed(summary, _gain(summary, entry, cost, removable=HALVED))


def _gain(summary: Summary, entry: Entry, cost: float, removable: float = 1.0) -> Speedup:
    """A long rollout keeps the GPU busy itself, so the load does not limit the gain.

    One that comes in every step begins by waiting for the update's kernels, which stay.
    """
    in_every_step = not entry.is_pause and not any(b.phase == "generation" for b in entry.bookings)
    return gain(summary, cost, entry.margin, removable=removable, gpu_bound=in_every_step)


def _in_the_policy(stack: Stack, trainer: TrainerTime) -> bool:
    """That includes making its input and sampling from its output."""
    if patterns.MODULE_CALL.found_in(stack):
        return True
    code, leaf = trainer.code, stack[-1]
    if any(code.tag(frame) == "act" for frame in stack):
        return False
    prepares = trainer.reader.roles.runs_the_model(leaf) and not code.loops_at(leaf)
    return prepares or any(package_of(frame.file) == "torch" for frame in stack)


def _generating(summary: Summary, trainer: TrainerTime, entry: Entry) -> Claim:
    share, lines = entry.cost, _calls_of_the_model(trainer.within("generation"), trainer)
    advice = [
        edit(
            "Generate half as many tokens a step: lower the longest completion.",
            gain=_halved(summary, entry, share),
            effect="training",
            price="Longer answers are then cut off, and rewarded as such.",
        ),
        edit(
            "Generate for more prompts at once, with the key-value cache on, or with an inference "
            "engine such as vLLM.",
            effect="numerics",
            price="An engine's probabilities differ slightly from the trainer's.",
        ),
    ]
    sentence = f"Generating token by token takes {percent(share)} of the time"
    evidence = line_shares(lines, "the trainer's time")
    return _claim(summary, entry, sentence, share, lines, evidence, advice)


def _calls_of_the_model(stacks: Shares, trainer: TrainerTime) -> list[Hot]:
    callers: Shares = defaultdict(float)
    for stack, share in stacks.items():
        callers[outside_the_model(stack, trainer)] += share
    return hot_lines(callers, trainer.code)


def _by_function(lines: list[Hot]) -> list[Hot]:
    return sorted(lines, key=lambda hot: (-hot.function_share, -hot.share))


def _claim(
    summary: Summary,
    entry: Entry,
    sentence: str,
    removable: float,
    lines: list[Hot],
    evidence: list[str],
    advice: list[Action],
) -> Claim:
    return Claim(
        kind="slow_rollout",
        summary=f"{sentence}{f', most of all in {where(lines[0])}' if lines else ''}.",
        cost=entry.cost,
        margin=entry.margin,
        removable=HALVED,
        speedup=_gain(summary, entry, removable),
        location=lines[0].location if lines else None,
        evidence=evidence + gpu_evidence(summary),
        advice=advice,
    )


RULE = Rule(
    title="Slow rollouts",
    judge=judge,
    needs_steps=False,
    rows=None,
    pause="collecting experience",
    phases=("rollout", "generation"),
    causes=HOST_LIMITS,
)
