"""Words for the times in which a node's readings did not reach us."""

import math
from collections.abc import Iterable, Iterator

from trainmon.schema.round import Node, Requeue, Round, TickOrRound
from trainmon.units import counted, local_time, timespan, timestamp

_MOST_NAMED = 3


def gap_notes(round: Round, since: float = -math.inf) -> list[str]:
    """Of the gaps that last beyond the Unix time `since`."""
    notes = by_nodes((node.name, note) for node in round.nodes for note in _gaps(node, since))
    if life := round.slurm:
        notes += [requeue_note(each) for each in life.requeues if each.wall_time > since]
        notes += [life.missed] if life.missed else []
    return notes


def waiting_note(round: Round) -> str | None:
    """What a Slurm job is doing between two trainings."""
    if round.nodes or round.slurm is None:
        return None
    if round.ended:
        return "The job ended before it trained again."
    if round.slurm.state in (None, "RUNNING"):
        return "The Slurm job runs, and no trainer has been found in it since the last."
    return "Slurm has requeued the job, which waits to run again."


def requeue_note(requeue: Requeue) -> str:
    reason = f" ({requeue.reason})" if requeue.reason else ""
    return f"Slurm requeued the job at {_clock(requeue.wall_time)}{reason}."


def by_nodes(notes: Iterable[tuple[str, str]]) -> list[str]:
    """One sentence for all the nodes of which it is true."""
    nodes_by_note: dict[str, list[str]] = {}
    for name, note in notes:
        nodes_by_note.setdefault(note, []).append(name)
    return [f"{_named(names)}: {note}" for note, names in nodes_by_note.items()]


def cut_short(last: TickOrRound | None) -> str | None:
    """Why a watch that ended with this reading missed the end of its job, or of its duration."""
    nodes = last.nodes if isinstance(last, Round) else ()
    lost = {node.name: node.unheard_since for node in nodes if node.unheard_since is not None}
    if not lost:
        return last.slurm.missed if isinstance(last, Round) and last.slurm else None
    problem = next(node.problem for node in nodes if node.name in lost)
    when = _clock(min(lost.values()))
    return f"The readings of {_named(list(lost))} stop early, at {when}. {problem}"


def not_seen(last: TickOrRound | None, seconds: float) -> str | None:
    """Why a watch of that length, which ended with this reading, cannot vouch for the whole job."""
    if reason := cut_short(last):
        return reason
    for node in last.nodes if isinstance(last, Round) else ():
        if node.state in ("connecting", "failed"):
            return f"{node.name} sent no readings. {node.problem}"
        # What was seen may stand for a gap only if it is the larger part.
        if (down := sum(each.until - each.since for each in node.outages)) > seconds / 2:
            return f"{node.name} sent no readings for {timespan(down)} of {timespan(seconds)}."
    return None


def _gaps(node: Node, since: float) -> Iterator[str]:
    for each in node.outages:
        if each.until > since:
            length = timespan(each.until - each.since)
            yield f"No readings for {length} from {_clock(each.since)}: the connection was down."
    if (more := node.reconnections - len(node.outages)) > 0:
        yield f"Since the watch began, there were {counted(more, 'shorter gap')} too."
    if node.unheard_since is not None:
        yield f"No readings since {_clock(node.unheard_since)}."


def _named(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _clock(unix_time: float) -> str:
    return local_time(timestamp(unix_time))
