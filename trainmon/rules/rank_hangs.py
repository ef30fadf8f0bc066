"""What the rules for a hang among ranks share."""

from trainmon.analysis import patterns
from trainmon.analysis.ranks.stands import Stand
from trainmon.analysis.ranks.team import ranks_of
from trainmon.frameworks.pattern import any_found
from trainmon.records.report import Kind, Location
from trainmon.rules.hangs import is_stopped, no_progress, stack_in_words
from trainmon.rules.support import Claim
from trainmon.units import counted, percent, place, rank_list

_MOST_NAMED = 4


def rendezvous(stands: list[Stand]) -> bool:
    return all(_meets(each) for each in stands)


def _meets(stand: Stand) -> bool:
    in_c = any(word in (stand.call or "") for word in ("Store(", "ProcessGroup"))
    return in_c or any_found(patterns.RENDEZVOUS, stand.still.stack)


def describe(stands: list[Stand]) -> str:
    """As in "rank 7 in all_reduce at train.py:102; ranks 0-6 in backward at train.py:88"."""
    shown = stands if len(stands) <= _MOST_NAMED else [*stands[: _MOST_NAMED - 1], stands[-1]]
    parts = [_one(each, stands) for each in shown]
    if more := len(stands) - len(shown):
        parts.insert(-1, f"others in {counted(more, 'more place')}")
    return "; ".join(parts)


def _one(stand: Stand, stands: list[Stand]) -> str:
    doing = "stopped " if is_stopped(stand.still.trainer) else ""
    doing += f"in {stand.call} " if stand.call else ""
    text = f"{rank_list(ranks_of(stand.members))} {doing}at {stand.location}"
    # Ranks may have reached one helper by different ways.
    twins = [s for s in stands if s is not stand and str(s.location) == str(stand.location)]
    shared = {place(f.file, f.line) for each in twins[:1] for f in each.own_frames}
    callers = (place(f.file, f.line) for f in reversed(stand.own_frames))
    caller = next((each for each in callers if each not in shared), None) if twins else None
    return f"{text}, called from {caller}" if caller else text


def stand_evidence(stands: list[Stand]) -> list[str]:
    evidence = [
        f"The stack of {rank_list(ranks_of(each.members))}: {stack_in_words(each.still.stack)}."
        for each in stands[:_MOST_NAMED]
    ]
    spinning = next((each for each in stands if each.awaits_peers and each.still.gpu_at_work), None)
    if spinning:
        load = percent(spinning.first.summary.gpu.load)
        evidence.append(f"GPU load is {load}, but NCCL spins while it waits: that is no progress.")
    return evidence


def team_hang(
    kind: Kind,
    stands: list[Stand],
    reason: str,
    location: Location | None,
    evidence: list[str],
    advice: list[str],
    ranks: tuple[int, ...],
) -> Claim:
    seconds = min(each.still.seconds for each in stands)
    return no_progress(kind, seconds, reason, location, evidence, advice, ranks)
