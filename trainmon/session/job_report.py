"""Widens the report of one rank into that of its job."""

from collections.abc import Iterator

from msgspec.structs import replace

from trainmon.analysis.ranks.ends import EndedRank, end_of_job
from trainmon.analysis.ranks.team import Ranks
from trainmon.analysis.stacks.phases import Classifier
from trainmon.analysis.summary import Summary, summarise
from trainmon.assembly.details import with_source
from trainmon.assembly.ranks import node_rows, rank_rows
from trainmon.rules.endings import led_by_the_end
from trainmon.rules.verdict import Diagnosis
from trainmon.schema.report import Report
from trainmon.schema.round import Round
from trainmon.schema.tick import Tick
from trainmon.session.outages import by_nodes, gap_notes, waiting_note
from trainmon.session.roster import Roster, WatchedRank
from trainmon.units import counted, local_time, rank_list, timestamp


def summary_of_nothing(round: Round) -> Summary:
    tick = Tick(round.time, round.wall_time, round.job, round.ended, exit=round.exit)
    return summarise([tick], Classifier())


def without_ranks(round: Round) -> Diagnosis:
    if waiting := waiting_note(round):
        return Diagnosis("unknown", waiting)
    if round.ended:
        return Diagnosis("unknown", "The job ended before any rank was seen.")
    if any(node.state == "live" for node in round.nodes):
        return Diagnosis("starting", "The launcher runs, but no rank has loaded torch yet.")
    return Diagnosis("unknown", "No node is reporting yet.")


def team_report(
    report: Report, round: Round, roster: Roster, team: Ranks, focus: WatchedRank | None
) -> Report:
    ranked = len(team.members) > 1 or (team.world or 1) > 1
    missing = (each for member in team.live for each in member.summary.missing)
    if team.members and not team.live:  # Its last figures would stand for the whole of a gap.
        report = replace(report, steps=None, phases=None, gpu_idle=None)
    report = replace(
        report,
        job=round.job,
        window=replace(report.window, end=timestamp(round.wall_time), job_ended=round.ended),
        rank=focus.rank if focus and ranked else None,
        ranks=rank_rows(team, report.findings) if ranked else [],
        world_size=team.world if ranked else None,
        nodes=node_rows(round.nodes, team),
        missing=list({each.source: each for each in missing}.values())
        if not report.missing
        else report.missing,
        notes=[*_node_notes(round, roster), *_rank_notes(round, roster, team), *report.notes],
        ending=None,
    )
    if not round.ended:
        return report
    report = _with_the_end(report, round, roster, focus)
    return _with_the_crashed_marked(report) if report.verdict == "crashed" else report


def _node_notes(round: Round, roster: Roster) -> list[str]:
    another = "Its ranks repeat another node's, so it runs another job and is left out."
    notes = (
        (node.name, note)
        for node in round.nodes
        for note in (node.problem, another if node.name in roster.strangers else None, *node.notes)
        if note
    )
    return by_nodes(notes) + gap_notes(round)


def _rank_notes(round: Round, roster: Roster, team: Ranks) -> Iterator[str]:
    if team.unseen and not team.nodes_lacking and not team.unjudged:
        yield f"Not watched: {rank_list(team.unseen)}. Add other nodes with --host or --slurm."
    if (
        not round.ended
        and round.nodes
        and roster.ranks
        and all(watched.ended is not None for watched in roster.ranks)
    ):
        yield "All ranks have ended, and their launcher runs on."
    elif ended := [each.rank for each in team.members if each.presence == "gone"]:
        yield f"Ended before the others: {rank_list(ended)}."
    if roster.restarts and not (round.slurm and round.slurm.trainings > 1):
        last = local_time(timestamp(round.wall_time - (round.time - roster.restarted)))
        yield f"The ranks were restarted {counted(roster.restarts, 'time')}, last at {last}."
    if len(team.members) > 1 and any(not m.declared or m.declared.guessed for m in team.members):
        yield "The ranks are numbered by their arguments or their order of start."


def _with_the_end(
    report: Report, round: Round, roster: Roster, focus: WatchedRank | None
) -> Report:
    """The launcher's exit status, with the exception and stacks of the rank that failed first."""
    in_order = sorted(roster.ranks, key=lambda watched: watched is not focus)
    ended = [
        EndedRank(watched.member, watched.ended)
        for watched in in_order
        if watched.member and watched.ended is not None
    ]
    job = end_of_job(ended, round)
    summary = job.first.summary if job.first else summary_of_nothing(round)
    rank = job.first.rank if job.first and report.ranks and job.is_sure else None
    ending = summary.hangs.ending_by(job.as_a_whole)
    if rank is not None and len(ended) > 1:
        ending = replace(ending, summary=f"{ending.summary} Rank {rank} ended first.")
    if round.slurm and (state := round.slurm.state) and not ending.slurm_state:
        later = f"{ending.summary} The Slurm job ended as {state}."
        ending = replace(ending, summary=later, slurm_state=state)
    until_then = Diagnosis(report.verdict, report.summary, report.findings)
    ranks = job.alike if report.ranks else ()
    found = led_by_the_end(until_then, summary, job.end, report.findings, ranks)
    findings = list(found.findings)
    if found.verdict == "crashed":
        findings[0] = with_source(findings[0], summary)
    return replace(
        report, verdict=found.verdict, summary=found.summary, findings=findings, ending=ending
    )


def _with_the_crashed_marked(report: Report) -> Report:
    crash = report.findings[0]
    rows = [
        replace(row, verdict="crashed", odd=row.rank == crash.rank, location=crash.location)
        if row.rank in crash.ranks
        else replace(row, odd=False)
        for row in report.ranks
    ]
    return replace(report, ranks=rows)
