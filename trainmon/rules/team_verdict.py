"""The answer for a job of several ranks: first the odd one, then what they share."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import median_high

from msgspec.structs import replace

from trainmon.analysis.ranks.stuck import awaits_peers, stack_groups
from trainmon.analysis.ranks.team import JudgedRank, Ranks, ranks_of
from trainmon.rules.catalogue import RULES
from trainmon.rules.doubts import SUSPICIOUS, Doubt
from trainmon.rules.findings import WORTH_KEEPING, as_finding
from trainmon.rules.rank_hangs import describe
from trainmon.rules.support import WORTH_ACTING, Claim, time_goes
from trainmon.rules.verdict import Diagnosis, led_by
from trainmon.schema.report import HANGS, Finding, Kind, Verdict
from trainmon.units import duration, percent, rank_list

_MUCH_WAITING = 0.25


def diagnose_team(team: Ranks, before: Diagnosis | None) -> Diagnosis:
    if not team.live:
        return Diagnosis("unknown", "No rank is reporting.", [])
    hung = [each for each in team.live if each.verdict in HANGS]
    # Without stacks, a rank that only waits for another looks hung too.
    all_hang = len(hung) == len(team.live) and not (team.partial and team.live[0].declared)
    own_hangs = _merged(team, [each for each in hung if all_hang or each.summary.trainer])
    if hang := next(_claims(team, of_hangs=True), None):
        stuck = [m for m in team.live if m.verdict in HANGS and not awaits_peers(m)]
        return led_by([as_finding(hang, None, team.live[0].summary), *_merged(team, stuck)])
    if groups := stack_groups(team):
        seconds = duration(min(each.still.seconds for each in groups))
        return _unknown(f"No progress for {seconds}: {describe(groups)}. {_out_of_sight(team)}")
    if own_hangs:
        return led_by(own_hangs)
    if alone := _works_alone(team, before):
        return alone
    claims = list(_claims(team, of_hangs=False)) if _steps(team) else []
    shown = [finding.kind for finding in before.findings] if before else []
    kept = [c for c in claims if c.supported or (c.kind in shown and c.cost >= WORTH_KEEPING)]
    findings = _ordered(
        [as_finding(claim, None, team.live[0].summary) for claim in kept], _own_findings(team)
    )
    return led_by(findings) if findings else _without_findings(team, claims, before)


def _claims(team: Ranks, of_hangs: bool) -> Iterator[Claim]:
    for kind, rule in RULES.items():
        if rule.judge_ranks and (kind in HANGS) == of_hangs and (claim := rule.judge_ranks(team)):
            yield claim


def _unknown(sentence: str) -> Diagnosis:
    return Diagnosis("unknown", sentence, [])


def _out_of_sight(team: Ranks) -> str:
    who = rank_list(team.unseen) if team.unseen else "any ranks on other hosts"
    return f"The cause may lie with {who}, which trainmon does not see."


def _steps(team: Ranks) -> bool:
    return sum(each.summary.pace.seen >= 1 for each in team.live) >= len(team.live) / 2


def _works_alone(team: Ranks, before: Diagnosis | None) -> Diagnosis | None:
    """Rank 0 may rightly validate, save or download for minutes."""
    waiting = [each for each in team.live if awaits_peers(each)]
    working = [each for each in team.live if not awaits_peers(each)]
    if not (waiting and working) or len(working) > len(waiting):
        return None
    if before and before.findings and before.verdict not in HANGS and working[0].findings:
        return before
    trainer, still = working[0].summary.trainer, waiting[0].summary.hangs.standstill
    assert still is not None
    if trainer is None:
        return None
    sentence = (
        f"{_named(waiting).capitalize()} {'has' if len(waiting) == 1 else 'have'} waited "
        f"{duration(still.seconds)} at {waiting[0].summary.code.location(still.site)} for "
        f"{_named(working)}, which may yet finish.{time_goes(trainer)}"
    )
    stepped = any(each.summary.pace.has_stepped for each in team.live)
    return Diagnosis("unknown" if stepped else "starting", sentence, [])


def _own_findings(team: Ranks) -> list[Finding]:
    """Time that a rank loses is no loss to the job while that rank waits for another anyway."""
    least = min((wait.share for wait in team.waiting.values()), default=0.0)
    idle = {
        m for m, wait in team.waiting.items() if wait.share - wait.margin > least + WORTH_ACTING
    }
    return _merged(team, [each for each in team.live if each.verdict not in HANGS], idle)


def _merged(
    team: Ranks, members: list[JudgedRank], idle: set[JudgedRank] | None = None
) -> list[Finding]:
    """Each kind once, as the rank has it that it costs most."""
    by_kind: dict[Kind, dict[JudgedRank, Finding]] = defaultdict(dict)
    for member in members:
        for finding in member.findings:
            by_kind[finding.kind][member] = finding
    found = []
    for each in by_kind.values():
        counting = {m: f for m, f in each.items() if not (idle and m in idle and f.cost)}
        if counting:
            worst = max(counting, key=lambda member: counting[member].cost)
            place = worst.findings.index(each[worst])
            found.append((place, _on_ranks(team, each[worst], worst, ranks_of(each))))
    return [finding for _, finding in sorted(found, key=lambda pair: (pair[0], -pair[1].cost))]


def _on_ranks(team: Ranks, finding: Finding, worst: JudgedRank, ranks: list[int]) -> Finding:
    if len(team.members) == 1:
        return replace(finding, rank=worst.rank, ranks=ranks)
    everywhere = len(ranks) == len(team.live) > 1
    lead = "On every rank" if everywhere else f"On {rank_list(ranks)}"
    figures = [f"The figures are rank {worst.rank}'s."] * (len(ranks) > 1)
    return replace(
        finding,
        summary=f"{lead}: {finding.summary}",
        rank=None if everywhere else worst.rank,
        ranks=ranks,
        evidence=finding.evidence + figures,
    )


def _ordered(between: list[Finding], own: list[Finding]) -> list[Finding]:
    """A straggler's own cause follows it. Waiting alike follows whatever makes all ranks stall."""
    failing = [each for each in own[:1] if each.kind == "memory_pressure" and not each.cost]
    blocks = [[each] for each in between]
    rest = [each for each in own if each not in failing]
    for block in blocks:
        its_own = [f for f in rest if f.rank is not None and f.rank in block[0].ranks]
        # The job gains only until the next slowest rank sets the pace.
        lead = block[0]
        block += (_held_to(lead, f) if f.cost > lead.cost else f for f in its_own)
        rest = [each for each in rest if each not in its_own]
    blocks += [rest] if rest else []
    blocks.sort(key=lambda block: -block[0].cost / (2 if block[0].kind == "comm_bound" else 1))
    return failing + [finding for block in blocks for finding in block]


def _held_to(lead: Finding, finding: Finding) -> Finding:
    most = lead.actions[0].speedup if lead.actions else None
    actions = [
        replace(each, speedup=min(each.speedup, most, key=lambda s: s.high))
        if each.speedup and most
        else each
        for each in finding.actions
    ]
    return replace(finding, cost=lead.cost, speedup=lead.speedup, actions=actions)


def _without_findings(team: Ranks, claims: list[Claim], before: Diagnosis | None) -> Diagnosis:
    verdicts = Counter(each.verdict for each in team.live if not each.findings)
    for doubt in _doubts(team, claims, bool(before and before.verdict == "healthy")):
        return Diagnosis("unknown", doubt.sentence, [], needs_longer=doubt.needs_longer)
    if verdicts["healthy"] < len(team.live) / 2 or verdicts["starting"]:
        verdict: Verdict = "starting" if verdicts["starting"] else "unknown"
        alike = [each for each in team.live if each.verdict == verdict] or team.live
        if alike[0].verdict in HANGS:
            return _unknown(f"The ranks are idle. {_out_of_sight(team)}")
        lead = "" if len(alike) == len(team.live) else f"On {_named(alike)}: "
        return Diagnosis(verdict, lead + alike[0].sentence, [], needs_longer=alike[0].needs_longer)
    sentence = next(each for each in team.live if each.verdict == "healthy").sentence
    if len(team.live) > 1:
        sentence += f" The {len(team.live)} ranks keep pace with each other."
    if (waits := _usual_wait(team)) >= WORTH_ACTING:
        sentence += f" Exchanging and waiting take {percent(waits)}."
    return Diagnosis("healthy", sentence, [])


def _doubts(team: Ranks, claims: list[Claim], was_healthy: bool) -> Iterator[Doubt]:
    if not _steps(team):
        return
    if not was_healthy:
        suspects = (claim.kind for claim in claims if claim.cost >= SUSPICIOUS)
        yield from (Doubt(f"Too few samples to be sure of {kind}.", True) for kind in suspects)
    waits = {member: each.share for member, each in team.waiting.items()}
    if team.partial and _usual_wait(team) >= _MUCH_WAITING:
        share = percent(_usual_wait(team))
        sentence = f"Waiting for other ranks takes {share} of the time. {_out_of_sight(team)}"
        yield Doubt(sentence, needs_longer=False)
    elif waits and _usual_wait(team) - min(waits.values()) >= _MUCH_WAITING:
        odd = min(waits, key=waits.__getitem__)
        doing = time_goes(odd.summary.trainer) if odd.summary.trainer else ""
        sentence = f"The others waited for rank {odd.rank}.{doing}"
        yield Doubt(f"{sentence} Watch longer to see if that recurs.", needs_longer=True)
    elif _usual_wait(team) >= 2 * _MUCH_WAITING:
        share = percent(_usual_wait(team))
        yield Doubt(f"The ranks wait {share} of the time. Nothing shows for whom.", False)
    elif len(team.live) > 1 and all(each.does_little for each in team.live):
        yield Doubt(
            "The GPUs are fully loaded, but their power or SM activity is low. The model may be "
            "small, or NCCL may spin: compare the step rate with that of one GPU.",
            needs_longer=False,
        )


def _usual_wait(team: Ranks) -> float:
    return median_high([each.share for each in team.waiting.values()] or [0.0])


def _named(members: list[JudgedRank]) -> str:
    return rank_list(ranks_of(members))
