"""The report's tables of ranks and nodes."""

from collections import defaultdict
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from trainmon.analysis.ranks.stuck import awaits_peers
from trainmon.analysis.ranks.team import JudgedRank, Ranks
from trainmon.assembly.report import in_order
from trainmon.schema.report import Finding, NodeRow, RankRow, RankState
from trainmon.schema.round import Node
from trainmon.units import rounded

_MOSTLY = 0.25
_ROWS: WeakKeyDictionary[JudgedRank, RankRow] = WeakKeyDictionary()
"""In a large job most ranks were not judged anew since the last report."""


def rank_rows(team: Ranks, findings: Sequence[Finding]) -> list[RankRow]:
    odd = set(findings[0].ranks) if findings and findings[0].rank is not None else set()
    rows = []
    for member in team.members:
        row = _ROWS[member] = _ROWS.get(member) or _row(member)
        waiting = team.waiting[member].share if member in team.waiting else None
        if row.state == "waiting":
            waiting = 1.0
        elif row.state == "running" and member.rank not in odd and (waiting or 0.0) >= _MOSTLY:
            row = replace(row, state="waiting")
        rows.append(replace(row, waiting=rounded(waiting), odd=member.rank in odd))
    return rows


def node_rows(nodes: Sequence[Node], team: Ranks) -> list[NodeRow]:
    ranks: dict[str, list[int]] = defaultdict(list)
    for member in team.members:
        ranks[member.node].append(member.rank)
    return [
        NodeRow(n.name, n.state, ranks[n.name], n.problem, n.version, n.clock_offset) for n in nodes
    ]


def _row(member: JudgedRank) -> RankRow:
    summary, last = member.summary, member.summary.living[-1]
    trainer, card, still = summary.trainer, summary.gpu.card, summary.hangs.standstill
    location = next((each.location for each in member.findings), None)
    if location is None and trainer:
        hottest = next((hot.location for hot in trainer.hot()), None)
        location = summary.code.location(still.site) if still else hottest
    live: RankState = "waiting" if awaits_peers(member) else "running"
    return RankRow(
        rank=member.rank,
        node=member.node,
        pid=last.job.pid,
        workers=[each.pid for each in last.workers],
        state=live if member.presence == "live" else member.presence,
        odd=False,
        verdict=member.verdict,
        steps_per_second=summary.pace.steps.per_second if summary.pace.steps else None,
        phases=in_order(trainer.phases) if trainer else None,
        waiting=None,
        cpu=rounded(summary.host.cpu.used) if summary.host.cpu else None,
        gpu=card.latest.index if card else None,
        gpu_load=rounded(summary.gpu.load),
        location=location,
    )
