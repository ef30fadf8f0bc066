"""The answer for a job of several ranks: first the odd one, then what they share."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import median_high

from msgspec.structs import replace

from trainmon.analysis.ranks.stuck import awaits_peers, stack_groups
from trainmon.analysis.ranks.team import JudgedRank, Ranks, ranks_of
from trainmon.rules.catalogue import RULES
from trainmon.rules.doubts import Doubt
from trainmon.rules.losses import loss_of
from trainmon.rules.rank_hangs import describe
from trainmon.rules.support import WORTH_ACTING, time_goes
from trainmon.rules.verdict import Diagnosis, still_in_doubt, verdict_of
from trainmon.schema.loss import Loss
from trainmon.schema.report import FAILURES, HANGS, Finding, Kind, Verdict
from trainmon.units import duration, percent, rank_list

_MUCH_WAITING = 0.25  # Equal ranks wait for less, from jitter and their gradients' exchange.


def diagnose_team(team: Ranks, before: Diagnosis | None) -> Diagnosis:
    if not team.live:
        return _unknown("No rank is reporting.")
    hung = [each for each in team.live if each.verdict in HANGS]
    # Without stacks, a rank that only waits for another looks hung too.
    all_hang = len(hung) == len(team.live) and not (team.partial and team.live[0].declared)
    own_hangs = _merged(team, [each for each in hung if all_hang or each.summary.trainer])
    if hangs := _between_ranks(team, of_hangs=True)[:1]:
        hangs += _merged(team, [m for m in hung if not awaits_peers(m)])
    if found := verdict_of(hangs):
        return found
    if groups := stack_groups(team):
        seconds = duration(min(each.still.seconds for each in groups))
        return _unknown(f"No progress for {seconds}: {describe(groups)}. {_out_of_sight(team)}")
    if found := verdict_of(own_hangs) or _works_alone(team, before):
        return found
    between = _between_ranks(team, of_hangs=False) if _steps(team) else []
    own = [_held_to(between, each) for each in _own_losses(team)]
    found = verdict_of(between + own, before.kinds if before else ())
    return found or _without_findings(team, between, before)


def _between_ranks(team: Ranks, of_hangs: bool) -> list[Loss]:
    rules = (rule for kind, rule in RULES.items() if (kind in HANGS) == of_hangs)
    claims = (rule.judge_ranks(team) for rule in rules if rule.judge_ranks)
    return [loss_of(claim, None, team.live[0].summary) for claim in claims if claim]


def _unknown(sentence: str) -> Diagnosis:
    return Diagnosis("unknown", sentence)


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
    return Diagnosis("unknown" if stepped else "starting", sentence)


def _own_losses(team: Ranks) -> list[Loss]:
    """Time that a rank loses is no loss to the job while that rank waits for another anyway."""
    least = min((wait.share for wait in team.waiting.values()), default=0.0)
    idle = {
        m for m, wait in team.waiting.items() if wait.share - wait.margin > least + WORTH_ACTING
    }
    return _merged(team, [each for each in team.live if each.verdict not in HANGS], idle)


def _merged(
    team: Ranks, members: list[JudgedRank], idle: set[JudgedRank] | None = None
) -> list[Loss]:
    """Each kind of their findings once, as the rank has it that it costs most."""
    by_kind: dict[Kind, dict[JudgedRank, Loss]] = defaultdict(dict)
    for member in members:
        for loss in member.losses:
            by_kind[loss.kind][member] = loss
    found = []
    for each in by_kind.values():
        excused = {m for m in idle or () if m in each and each[m].kind not in FAILURES}
        counting = {m: loss for m, loss in each.items() if not (m in excused and loss.cost)}
        if worst := max(counting, key=lambda member: counting[member].cost, default=None):
            finding = _on_ranks(team, each[worst].finding, worst, ranks_of(each))
            found.append(replace(each[worst], finding=finding))
    return found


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


def _held_to(between: list[Loss], loss: Loss) -> Loss:
    """Mending a straggler's own cause gains only until the next slowest rank sets the pace."""
    finding = loss.finding
    blaming = (e.finding for e in between if finding.rank in e.finding.ranks)
    lead = next((each for each in blaming if each.cost < finding.cost), None)
    if lead is None or loss.kind in FAILURES:
        return loss
    most = lead.actions[0].speedup if lead.actions else None
    actions = [
        replace(each, speedup=min(each.speedup, most, key=lambda s: s.high))
        if each.speedup and most
        else each
        for each in finding.actions
    ]
    held = replace(finding, cost=lead.cost, speedup=lead.speedup, actions=actions)
    return replace(loss, finding=held)


def _without_findings(team: Ranks, losses: list[Loss], before: Diagnosis | None) -> Diagnosis:
    verdicts = Counter(each.verdict for each in team.live if not each.findings)
    for doubt in _doubts(team, losses, bool(before and before.verdict == "healthy")):
        return Diagnosis("unknown", doubt.sentence, needs_longer=doubt.needs_longer)
    if verdicts["healthy"] < len(team.live) / 2 or verdicts["starting"]:
        verdict: Verdict = "starting" if verdicts["starting"] else "unknown"
        alike = [each for each in team.live if each.verdict == verdict] or team.live
        if alike[0].verdict in HANGS:
            return _unknown(f"The ranks are idle. {_out_of_sight(team)}")
        lead = "" if len(alike) == len(team.live) else f"On {_named(alike)}: "
        return Diagnosis(verdict, lead + alike[0].sentence, needs_longer=alike[0].needs_longer)
    sentence = next(each for each in team.live if each.verdict == "healthy").sentence
    if len(team.live) > 1:
        sentence += f" The {len(team.live)} ranks keep pace with each other."
    if (waits := _usual_wait(team)) >= WORTH_ACTING:
        sentence += f" Exchanging and waiting take {percent(waits)}."
    return Diagnosis("healthy", sentence)


def _doubts(team: Ranks, losses: list[Loss], was_healthy: bool) -> Iterator[Doubt]:
    if not _steps(team):
        return
    if loss := still_in_doubt(losses, was_healthy):
        yield Doubt(f"Too few samples to be sure of {loss.kind}.", True)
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
