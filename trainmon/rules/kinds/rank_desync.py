"""No progress, and the ranks stand on different lines, or one of them is gone."""

from trainmon.analysis.hangs.ending import how_it_ended
from trainmon.analysis.ranks.stuck import StackGroup, stack_groups, usualness
from trainmon.analysis.ranks.team import Ranks
from trainmon.rules.hangs import no_progress
from trainmon.rules.rank_hangs import describe, rendezvous, stack_evidence, stood_for
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim
from trainmon.units import rank_list

_EVERY_RANK = (
    "Make every rank call every collective, in the same order. Look for a branch, a `continue` "
    "or a loop length that depends on the rank or its data."
)
_NO_TIMEOUT = "A longer timeout will not help."


def judge(team: Ranks) -> Claim | None:
    groups = stack_groups(team)
    if not groups:
        return None
    ended = [each for each in team.members if each.presence == "gone"]
    if ended or (team.gone and not rendezvous(groups)):
        return _one_is_gone(team, groups)
    if len(groups) < 2:
        return None
    odd = groups[0]
    # Ranks that we do not see may be at work, with the others waiting for them in two places.
    if odd.awaits_peers and team.partial:
        return None
    tied = usualness(odd) == usualness(groups[1])
    own = odd.first.findings[0] if odd.first.findings and not odd.awaits_peers else None
    return no_progress(
        "rank_desync",
        stood_for(groups),
        describe(groups),
        (own and own.location) or odd.location,
        stack_evidence(groups) + ["Nothing shows which of them went wrong."] * tied + [_NO_TIMEOUT],
        own.advice[:1] if own else [_EVERY_RANK],
        ranks=() if tied else tuple(each.rank for each in odd.members),
    )


def _one_is_gone(team: Ranks, groups: list[StackGroup]) -> Claim:
    location, evidence = None, []
    gone = next((each for each in team.members if each.presence == "gone"), None)
    if gone and (end := gone.summary.hangs.end) and (ending := gone.summary.hangs.ending):
        location = ending.last_stacks[0].location if ending.last_stacks else None
        seen = f" It was last seen at {location}." if location else ""
        if raised := ending.exception:
            location = raised.location or location
            seen = f" It raised {raised.type}" + (f": {raised.cause}." if raised.cause else ".")
        evidence.append(how_it_ended(f"Rank {gone.rank}", end) + seen)
    who = rank_list(team.gone)
    return no_progress(
        "rank_desync",
        stood_for(groups),
        f"{who} {'is' if len(team.gone) == 1 else 'are'} gone; {describe(groups)}",
        location or groups[0].location,
        [*evidence, *stack_evidence(groups), _NO_TIMEOUT],
        [f"Read the output of {who}, and `dmesg` for a kill, then restart the job."],
        ranks=tuple(team.gone),
    )


RULE = Rule(title="The ranks are out of step", judge_ranks=judge)
