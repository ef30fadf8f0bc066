"""The tables of ranks and nodes, as text, HTML, Markdown and the screen share them."""

from collections import Counter

from trainmon.records.report import HANGS, RankRow, Report
from trainmon.units import UNKNOWN, number, percent, rank_list

_CLOCK_NOTED = 2.0


def telling_first(report: Report) -> list[RankRow]:
    """The odd ones, then any that differ from most in their state or verdict."""
    usual = Counter((row.state, row.verdict) for row in report.ranks)
    most = max(usual.values(), default=0)

    def order(row: RankRow) -> tuple[bool, bool, bool, int]:
        blamed = bool(report.findings) and report.findings[0].rank == row.rank
        return not blamed, not row.odd, usual[row.state, row.verdict] == most, row.rank

    return sorted(report.ranks, key=order)


def rank_table(report: Report, most: int | None = None) -> list[list[str]]:
    """With its header. Columns that would say nothing are left out."""
    rows = telling_first(report)[:most]
    stands = report.verdict in HANGS
    columns = {
        "Rank": [f"{row.rank}{' *' * row.odd}" for row in rows],
        "Verdict": list(map(own_verdict, rows)),
        "Waits": [percent(row.waiting) for row in rows],
        "Steps/s": [number(0.0 if stands else row.steps_per_second) for row in rows],
        "Line": [str(row.location or UNKNOWN) for row in rows],
        "GPU": [UNKNOWN if r.gpu is None else f"{r.gpu}: {percent(r.gpu_load)}" for r in rows],
        "Node": [row.node if len(report.nodes) > 1 else UNKNOWN for row in rows],
        "Phases": list(map(_phases, rows)),
        "PID": [str(row.pid) + (f" +{len(row.workers)}" if row.workers else "") for row in rows],
    }
    kept = {name: cells for name, cells in columns.items() if set(cells) != {UNKNOWN}}
    return [list(kept), *map(list, zip(*kept.values(), strict=True))] if rows else []


def own_verdict(row: RankRow) -> str:
    if row.state in ("gone", "silent"):
        return row.state
    if row.verdict in ("healthy", "unknown", "starting"):
        return "waits" if row.state == "waiting" else "odd one" if row.odd else row.verdict
    return row.verdict


def _phases(row: RankRow) -> str:
    ranked = sorted((row.phases or {}).items(), key=lambda item: -item[1])[:2]
    return ", ".join(f"{p} {percent(share)}" for p, share in ranked if share >= 0.05) or UNKNOWN


def node_table(report: Report) -> list[list[str]]:
    """With its header. Empty for a job on one host that answers."""
    if len(report.nodes) < 2:
        return []
    rows = [
        [
            node.name,
            node.state,
            rank_list(node.ranks) if node.ranks else UNKNOWN,
            node.version or UNKNOWN,
            _clock(node.clock_offset_seconds),
        ]
        for node in sorted(report.nodes, key=lambda node: node.problem is None)
    ]
    return [["Node", "State", "Has", "Version", "Clock"], *rows]


def _clock(offset: float | None) -> str:
    if offset is None:
        return UNKNOWN
    return f"{offset:+.0f} s" if abs(offset) >= _CLOCK_NOTED else "agrees"


def scope(report: Report) -> str:
    """As in "8 of 16 ranks on 2 nodes"."""
    seen = sum(row.state != "silent" for row in report.ranks)
    of = f" of {report.world_size}" if (report.world_size or 0) > seen else ""
    nodes = f" on {len(report.nodes)} nodes" if len(report.nodes) > 1 else ""
    return f"{seen}{of} ranks{nodes}"
