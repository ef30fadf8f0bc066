"""Progress goes on, but the ranks wait for one of them, or for a different one in each step."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median

from msgspec import structs

from trainmon.analysis.ranks.odd import Split, excess_lines, extra_queueing, occasions, split_of
from trainmon.analysis.ranks.team import JudgedRank, Ranks, ranks_of
from trainmon.analysis.stacks.profile import Hot, hot_lines
from trainmon.rules.actions import changes_training, edit
from trainmon.rules.gain import gain
from trainmon.rules.rule import Rule
from trainmon.rules.support import WORTH_ACTING, Claim, beyond, where
from trainmon.schema.report import Action, Finding
from trainmon.units import percent, rank_list

_SAME_PACE = 0.15  # Ranks are read at different moments, so their rates differ a little.
_USUAL_JITTER = 0.15  # Equal ranks on a busy host wait about this long for each other.
_A_MAIN_LINE = 1 / 4  # Of the gap. A smaller excess may be the samples' error.
_A_MAIN_CAUSE = 1 / 3  # Of the gap. Fixing a smaller one would leave most of it.
_CLOCK_MARGIN = 0.05  # Of a loss that is worked out from a card's clock, and not sampled.
_LACKS_CORES = ("cpu_limited", "oversubscription")
_NO_CAUSE = ("gpu_starved", "comm_bound")
_SAME_WORK = changes_training(
    "Give each rank the same work in each step: shard evenly, and batch by length or size.",
    "Batches are then less random.",
)
_NOT_NCCL = "Tuning NCCL or the network will not help: the others only wait for this rank."


def judge(team: Ranks) -> Claim | None:
    split = split_of(team)
    claim = _one_rank(team, split) if split else None
    return claim if claim and claim.is_sure else _slow_card(team) or _in_turns(team) or claim


def _one_rank(team: Ranks, split: Split) -> Claim | None:
    slowest, lines = split.slowest, excess_lines(split)
    line = next((hot for hot in lines[:1] if hot.share >= _A_MAIN_LINE * split.gap), None)
    cause, cost = _own_cause(slowest, split.sample, split.gap), split.gap
    if line and cause and cause.kind == "sync_point":
        cause = None  # The others have that sync too, and only this rank has work before it.
    # The scheduler may have put trainmon on its core.
    cpu, lacks_cores = slowest.summary.host.cpu, cause and cause.kind in _LACKS_CORES
    cost -= extra_queueing(split) * (cpu.queued_for_us if cpu and lacks_cores else 1.0)
    if cost <= 0 or not _in_step(split) or (not cause and _happened_once(slowest, line, cost)):
        return None
    # Under the same work, one core may run a fifth slower than another.
    at_everything = not cause and (line is None or _in_the_model(slowest, line))
    removable = beyond(_USUAL_JITTER, cost) if at_everything and slowest.load is None else 1.0
    waits = median(team.waiting[each].share for each in split.rest)
    evidence = [
        f"{_named(split.rest).capitalize()} {'waits' if len(split.rest) == 1 else 'wait'} for "
        f"other ranks {percent(waits)} of the time, and rank {slowest.rank} "
        f"{percent(team.waiting[slowest].share)}.",
    ]
    if line:
        evidence.append(f"It spends {percent(line.share)} more than the others in {where(line)}.")
    evidence += _other_differences(team, split)
    reason = f"It spends {percent(line.share)} more of its time in {where(line)}." if line else ""
    if not line and slowest.load is not None:
        reason = "Its GPU has more work than the others'."
    advice = [_SAME_WORK]
    if line and not _in_the_model(slowest, line):
        text = f"Shorten {line.location}, or do it less often: every rank pays for it."
        advice.insert(0, edit(text, line.location))
    claim = _claim(split.odd, cause, cost, split.margin, evidence, reason, line, advice)
    return replace(claim, removable=removable)


def _claim(
    odd: list[JudgedRank],
    cause: Finding | None,
    cost: float,
    margin: float,
    evidence: list[str],
    reason: str = "",
    line: Hot | None = None,
    advice: Sequence[str | Action] = (),
) -> Claim:
    slowest, reason = odd[0], cause.summary if cause else reason
    who = f"{_named(odd).capitalize()} {'holds' if len(odd) == 1 else 'hold'} up the rest"
    return Claim(
        kind="straggler",
        summary=f"{who} for {percent(cost)} of the time. {reason}".strip(),
        cost=cost,
        margin=margin,
        speedup=gain(slowest.summary, cost, margin, gpu_bound=False),
        location=cause.location if cause else line.location if line else None,
        evidence=[*evidence, _NOT_NCCL],
        advice=[structs.replace(e, speedup=None) for e in cause.actions[:1]] if cause else advice,
        ranks=tuple(each.rank for each in odd),
    )


def _own_cause(slowest: JudgedRank, others: list[JudgedRank], gap: float) -> Finding | None:
    """What it loses beyond what the others lose to the same."""
    for finding in slowest.findings:
        theirs = fmean(sum(f.cost for f in m.findings if f.kind == finding.kind) for m in others)
        if finding.kind not in _NO_CAUSE and finding.cost - theirs >= _A_MAIN_CAUSE * gap:
            return finding
    return None


def _in_step(split: Split) -> bool:
    """On a GPU, waiting is inferred, which is sound only for ranks that step together."""
    steps = [each.summary.pace.steps for each in (split.slowest, *split.sample)]
    if split.slowest.load is None or not all(steps):
        return True
    own, *others = (each.per_second for each in steps if each)
    one_step = 1 / max(1.0, split.slowest.summary.seconds)
    return abs(own - median(others)) <= max(_SAME_PACE * own, one_step)


def _happened_once(slowest: JudgedRank, line: Hot | None, cost: float) -> bool:
    """One save or download by rank 0 says nothing of the long run."""
    return line is not None and line.share > cost / 2 and occasions(slowest, line) < 2


def _in_the_model(member: JudgedRank, line: Hot) -> bool:
    trainer = member.summary.trainer
    return trainer is not None and line.location in (hot.location for hot in trainer.hot("forward"))


def _other_differences(team: Ranks, split: Split) -> list[str]:
    slowest, other, found = split.slowest, split.rest[len(split.rest) // 2], []
    if slowest.load is not None and other.load is not None:
        found.append(
            f"Its GPU's load is {percent(slowest.load)} against {percent(other.load)}. NCCL spins "
            "while it waits, which counts as load, so the waits are an estimate."
        )
    if (card := slowest.summary.gpu.card) and (like := other.summary.gpu.card):
        if card.sm_activity is not None and like.sm_activity is not None:
            activities = percent(card.sm_activity), percent(like.sm_activity)
            found.append("Its SM activity is {} against {}.".format(*activities))
        elif card.power and like.power:
            found.append(f"It draws {card.power:.0f} W against {like.power:.0f} W.")
    own, usual = (each.summary.pace.loader for each in (slowest, other))
    if own and usual and own.batch_size != usual.batch_size:
        found.append(f"Its batch size is {own.batch_size} against {usual.batch_size}.")
    nodes = {each.node for each in split.odd}
    if len(nodes) == 1 and any(each.node not in nodes for each in team.live):
        whole = len(split.odd) > 1 and all(each.node not in nodes for each in split.rest)
        found.append(f"{'Those are all the ranks' if whole else 'It runs'} on {slowest.node}.")
    return found


def _slow_card(team: Ranks) -> Claim | None:
    """A throttled card is as busy as those that spin for it."""
    slowed = {m: f for m in team.live for f in m.findings if f.kind == "gpu_degraded" and f.cost}
    if not slowed or len(slowed) > len(team.live) / 2:
        return None
    odd = sorted(slowed, key=lambda each: -slowed[each].cost)
    if not _in_step(Split(odd, [each for each in team.live if each not in slowed], 0.0, 0.0)):
        return None
    cause, evidence = slowed[odd[0]], ["The other ranks' cards show no such fault."]
    margin = min(_CLOCK_MARGIN, max(0.0, cause.cost - WORTH_ACTING))
    return _claim(odd, cause, cause.cost, margin, evidence)


def _in_turns(team: Ranks) -> Claim | None:
    """All wait alike, but seldom at once. A cause that they share explains that better."""
    waits = {m: wait for m in team.waiting if m.load is None and (wait := m.summary.host_wait)}
    if len(waits) < 2 or any(each.findings for each in waits):
        return None
    first = next(iter(waits))
    cpu, trainer = first.summary.host.cpu, first.summary.trainer
    if cpu is None or trainer is None:
        return None
    in_turns = min(wait.share * (1 - wait.together) for wait in waits.values())
    # With fewer cores than ranks they must take turns, and no core stands idle for it.
    cost = min(in_turns, cpu.idle / max(cpu.idle + cpu.used + cpu.peers, 1.0))
    cost -= cpu.ours * cpu.queued_for_us  # All wait for whichever rank trainmon has displaced.
    if cost <= _USUAL_JITTER:
        return None
    margin, lands = max(wait.margin for wait in waits.values()), waits[first].lands
    lines = hot_lines({s: p for s, p in trainer.shares.items() if s not in lands}, trainer.code)
    return Claim(
        kind="straggler",
        summary=f"The ranks wait for each other {percent(cost)} of the time, and the slowest "
        "changes from step to step.",
        cost=cost,
        margin=margin,
        removable=beyond(_USUAL_JITTER, cost),
        speedup=gain(first.summary, cost, margin),
        location=lines[0].location if lines else None,
        evidence=[
            f"Each rank waits at least {percent(in_turns)} of the time while another is at work.",
            *(f"Most of their own time goes to {where(hot)}." for hot in lines[:1]),
        ],
        advice=[_SAME_WORK],
    )


def _named(members: list[JudgedRank]) -> str:
    return rank_list(ranks_of(members))


RULE = Rule(title="A straggler holds up the job", judge_ranks=judge)
