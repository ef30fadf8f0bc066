"""The tables of ranks and nodes, as text, HTML, Markdown and the screen share them."""

from collections import Counter

from trainmon.render.tables import Cell, Table, figure, identifier, table
from trainmon.schema.report import HANGS, RankRow, Report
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


def rank_table(report: Report, most: int | None = None) -> Table:
    stands, nodes = report.verdict in HANGS, len(report.nodes) > 1
    return table(
        scope(report),
        telling_first(report)[:most],
        {
            "Rank": lambda row: identifier(row.rank, f"{'* ' * row.odd}{row.rank}"),
            "Verdict": lambda row: Cell(own_verdict(row)),
            "Waits": lambda row: figure(row.waiting, percent),
            "Steps/s": lambda row: figure(0.0 if stands else row.steps_per_second, number),
            "Line": lambda row: Cell(str(row.location or UNKNOWN)),
            "GPU": lambda row: Cell(_gpu(row), row.gpu_load),
            "Node": lambda row: Cell(row.node if nodes else UNKNOWN),
            "Phases": lambda row: Cell(_phases(row)),
            "PID": lambda row: identifier(row.pid),
            "Workers": lambda row: figure(len(row.workers) or None, lambda n: str(n or UNKNOWN)),
        },
    )


def _gpu(row: RankRow) -> str:
    return UNKNOWN if row.gpu is None else f"{row.gpu}: {percent(row.gpu_load)}"


def own_verdict(row: RankRow) -> str:
    if row.state in ("gone", "silent"):
        return row.state
    if row.verdict in ("healthy", "unknown", "starting"):
        return "waits" if row.state == "waiting" else "odd one" if row.odd else row.verdict
    return row.verdict


def _phases(row: RankRow) -> str:
    ranked = sorted((row.phases or {}).items(), key=lambda item: -item[1])[:2]
    return ", ".join(f"{p} {percent(share)}" for p, share in ranked if share >= 0.05) or UNKNOWN


def node_table(report: Report) -> Table:
    """Empty for a job on one host."""
    nodes = sorted(report.nodes, key=lambda node: node.problem is None)
    return table(
        "Nodes",
        nodes if len(nodes) > 1 else [],
        {
            "Node": lambda node: Cell(node.name),
            "State": lambda node: Cell(node.state),
            "Has": lambda node: Cell(rank_list(node.ranks) if node.ranks else UNKNOWN),
            "Version": lambda node: Cell(node.version or UNKNOWN),
            "Clock": lambda node: figure(node.clock_offset_seconds, _clock),
        },
    )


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
