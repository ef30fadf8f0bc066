"""No progress, and the ranks stand on different lines, or one of them is gone."""

from trainmon.analysis.ranks.stands import Stand, stands_of, usualness
from trainmon.analysis.ranks.team import Team
from trainmon.records.report import Location
from trainmon.rules.rank_hangs import describe, rendezvous, stand_evidence, team_hang
from trainmon.rules.support import Claim
from trainmon.units import rank_list

_EVERY_RANK = (
    "Make every rank call every collective, in the same order. Look for a branch, a `continue` "
    "or a loop length that depends on the rank or its data."
)
_NO_TIMEOUT = "A longer timeout will not help."


def judge(team: Team) -> Claim | None:
    stands = stands_of(team)
    if not stands:
        return None
    ended = [each for each in team.members if each.presence == "gone"]
    if ended or (team.gone and not rendezvous(stands)):
        return _one_is_gone(team, stands)
    if len(stands) < 2:
        return None
    odd = stands[0]
    # Ranks that we do not see may be at work, with the others waiting for them in two places.
    if odd.awaits_peers and team.partial:
        return None
    tied = usualness(odd) == usualness(stands[1])
    own = odd.first.findings[0] if odd.first.findings and not odd.awaits_peers else None
    return team_hang(
        "rank_desync",
        stands,
        describe(stands),
        (own and own.location) or odd.location,
        stand_evidence(stands) + ["Nothing shows which side is the odd one."] * tied,
        [*(own.advice[:1] if own else [_EVERY_RANK]), _NO_TIMEOUT],
        ranks=() if tied else tuple(each.rank for each in odd.members),
    )


def _one_is_gone(team: Team, stands: list[Stand]) -> Claim:
    location: Location | None = None
    evidence = []
    for member in [each for each in team.members if each.presence == "gone"][:1]:
        ending = member.summary.ending
        last = ending.last_stacks[0] if ending and ending.last_stacks else None
        location = last.location if last else None
        seen = f" It was last seen at {location}." if location else ""
        evidence += (
            [ending.summary.replace("The job", f"Rank {member.rank}") + seen] if ending else []
        )
    who = rank_list(team.gone)
    return team_hang(
        "rank_desync",
        stands,
        f"{who} {'is' if len(team.gone) == 1 else 'are'} gone; {describe(stands)}",
        location or stands[0].location,
        [*evidence, *stand_evidence(stands)],
        [f"Read the output of {who}, and `dmesg` for a kill, then restart the job.", _NO_TIMEOUT],
        ranks=tuple(team.gone),
    )
