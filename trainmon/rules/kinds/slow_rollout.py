"""Collecting experience or generating text takes most of the time."""

from collections import defaultdict

from trainmon.analysis.ledger.accounts import Account
from trainmon.analysis.ledger.bookings import outside_the_model
from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Hot, Shares, hot_lines, only
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.origin import package_of
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.support import HALVED, Claim, gpu_evidence, line_shares, where
from trainmon.schema.report import Action
from trainmon.schema.samples import Stack
from trainmon.units import counted, percent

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
    more = "Step twice as many environments at once, so that each call of the policy serves more."
    removable, advice = share - in_policy, [more]
    if lines and removable >= in_policy:
        advice.insert(
            0, f"Make the environment's step twice as fast, starting at {lines[0].location}."
        )
    else:
        removable, who = in_policy, "the trainer's time"
        lines = _by_function(_calls_of_the_model(acting, trainer))
    cpu = summary.host.cpu
    if not processes and cpu and cpu.idle >= _ROOM_FOR_A_PROCESS and advice[1:]:
        advice.append("Or run the environments in processes of their own: cores are idle.")
    sentence = f"Collecting experience takes {percent(share)} of the time"
    evidence += line_shares(lines, who)
    return _claim(summary, entry, sentence, removable, lines, evidence, advice)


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
        "Generate half as many tokens a step: lower the longest completion.",
        "Generate for more prompts at once, with the key-value cache on, or with an inference "
        "engine such as vLLM.",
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
    advice: list[str],
) -> Claim:
    margin = entry.margin
    halved = narrowed(summary, gain(summary, removable, margin, removable=HALVED, gpu_bound=False))
    return Claim(
        kind="slow_rollout",
        summary=f"{sentence}{f', most of all in {where(lines[0])}' if lines else ''}.",
        cost=entry.cost,
        margin=margin,
        removable=HALVED,
        speedup=gain(summary, removable, margin, gpu_bound=False),
        location=lines[0].location if lines else None,
        evidence=evidence + gpu_evidence(summary),
        advice=[Action(advice[0], speedup=halved), *advice[1:]],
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
