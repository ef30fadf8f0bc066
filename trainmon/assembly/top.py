"""Builds the rows of `top` from each job's latest report and the GPUs as they are now."""

from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec.structs import asdict, replace

from trainmon.schema.gpu import Gpu
from trainmon.schema.jobs import JobRow
from trainmon.schema.report import HANGS, Report
from trainmon.schema.top import JobGpu, TopRow
from trainmon.units import rounded


class Outcome(NamedTuple):
    """The little that is kept of a look's report."""

    verdict: str
    summary: str
    cost: float | None = None
    steps_per_second: float | None = None
    seconds_left: float | None = None
    line: str | None = None
    advice: str | None = None
    stacks_problem: str | None = None
    gpus: frozenset[str] = frozenset()
    """The UUIDs of those that the look took for the job's."""


def outcome_of(report: Report) -> Outcome:
    first = next(iter(report.findings), None)
    rate = report.steps.per_second if report.steps else None
    left = report.run.seconds_left if report.run else None
    if report.verdict in (*HANGS, "crashed"):
        rate, left = 0.0, None
    of_ranks = {row.gpu for row in report.ranks}
    whole_cards = (gpu for gpu in report.gpus if gpu.mig_instance is None)
    own = {gpu.uuid for gpu in report.gpus if gpu.used_by_job}
    own |= {gpu.uuid for gpu in whole_cards if gpu.index in of_ranks}
    return Outcome(
        report.verdict,
        report.summary,
        cost=first.cost if first else None,
        steps_per_second=rate,
        seconds_left=left,
        line=str(first.location) if first and first.location else None,
        advice=first.advice[0] if first and first.advice else None,
        stacks_problem=report.stacks_problem,
        gpus=frozenset(own),
    )


def unjudged_row(job: JobRow, host: str, slurm_job: str | None) -> TopRow:
    return TopRow(**asdict(job), host=host, slurm_job=slurm_job)


def with_outcome(row: TopRow, outcome: Outcome, age: float) -> TopRow:
    left = outcome.seconds_left
    left = round(left - age, 1) if left is not None and left > age else None
    said = outcome._replace(seconds_left=left)._asdict()
    del said["gpus"]
    return replace(row, seconds_since_look=round(age, 1), **said)


def gpus_of(
    job: JobRow, pids: Collection[int], outcome: Outcome | None, gpus: Sequence[Gpu]
) -> list[JobGpu] | None:
    """Those on which the driver lists it or, in a container, those that its look guessed."""
    own = [gpu for gpu in gpus if any(each.pid in pids for each in gpu.processes or ())]
    own = own or [gpu for gpu in gpus if outcome and gpu.uuid in outcome.gpus and _may_hide(gpu)]
    if not own:
        all_are_known = bool(gpus) and not any(map(_may_hide, gpus))
        return [] if job.cuda is False or all_are_known else None
    instances = Counter(gpu.index for gpu in gpus)
    return [_job_gpu(gpu, pids, 1 / instances[gpu.index]) for gpu in own]


def with_cards_shared(rows: Sequence[TopRow]) -> list[TopRow]:
    """Splits a card between the jobs on it, so that its hours count once."""
    users = Counter(gpu.uuid for row in rows for gpu in row.gpus or ())

    def part_of(gpu: JobGpu) -> JobGpu:
        return replace(gpu, share=round(gpu.share / users[gpu.uuid], 3))

    return [replace(row, gpus=row.gpus and list(map(part_of, row.gpus))) for row in rows]


def _may_hide(gpu: Gpu) -> bool:
    return gpu.processes is None or not all(each.visible for each in gpu.processes)


def _job_gpu(gpu: Gpu, pids: Collection[int], share: float) -> JobGpu:
    held = [each.memory for each in gpu.processes or () if each.pid in pids and each.memory]
    load = fmean(gpu.loads) if gpu.loads and not gpu.trouble else None
    return JobGpu(gpu.index, gpu.uuid, gpu.instance, rounded(load), sum(held) or None, share)
