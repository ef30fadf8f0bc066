"""What the rules for a hang among ranks share."""

from trainmon.analysis.ranks.stuck import StackGroup
from trainmon.analysis.ranks.team import ranks_of
from trainmon.analysis.stacks import patterns
from trainmon.frameworks.pattern import any_found
from trainmon.rules.hangs import is_stopped, stack_in_words
from trainmon.units import counted, percent, place, rank_list

_MOST_NAMED = 4  # Places. More would not read as one sentence.


def rendezvous(groups: list[StackGroup]) -> bool:
    return all(_meets(each) for each in groups)


def _meets(group: StackGroup) -> bool:
    in_c = any(word in (group.call or "") for word in ("Store(", "ProcessGroup"))
    return in_c or any_found(patterns.RENDEZVOUS, group.still.stack)


def describe(groups: list[StackGroup]) -> str:
    """As in "rank 7 in all_reduce at train.py:102; ranks 0-6 in backward at train.py:88"."""
    shown = groups if len(groups) <= _MOST_NAMED else [*groups[: _MOST_NAMED - 1], groups[-1]]
    parts = [_one(each, groups) for each in shown]
    if more := len(groups) - len(shown):
        parts.insert(-1, f"others in {counted(more, 'more place')}")
    return "; ".join(parts)


def _one(group: StackGroup, groups: list[StackGroup]) -> str:
    doing = "stopped " if is_stopped(group.still.trainer) else ""
    doing += f"in {group.call} " if group.call else ""
    text = f"{rank_list(ranks_of(group.members))} {doing}at {group.location}"
    # Ranks may have reached one helper by different ways.
    twins = [s for s in groups if s is not group and str(s.location) == str(group.location)]
    shared = {place(f.file, f.line) for each in twins[:1] for f in each.own_frames}
    callers = (place(f.file, f.line) for f in reversed(group.own_frames))
    caller = next((each for each in callers if each not in shared), None) if twins else None
    return f"{text}, called from {caller}" if caller else text


def stack_evidence(groups: list[StackGroup]) -> list[str]:
    evidence = [
        f"The stack of {rank_list(ranks_of(each.members))}: {stack_in_words(each.still.stack)}."
        for each in groups[:_MOST_NAMED]
    ]
    spinning = next((each for each in groups if each.awaits_peers and each.still.gpu_at_work), None)
    if spinning:
        load = percent(spinning.first.summary.gpu.load)
        evidence.append(f"GPU load is {load}, but NCCL spins while it waits: that is no progress.")
    return evidence


def stood_for(groups: list[StackGroup]) -> float:
    return min(each.still.seconds for each in groups)
