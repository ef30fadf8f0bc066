"""Puts a summary and its diagnosis together as a Report."""

from typing import Literal, get_args

from msgspec.structs import replace

from trainmon.analysis.gpu.topology import link_rows
from trainmon.analysis.host.cpu import own_cpu
from trainmon.analysis.host.traffic import disks_of, traffic_of
from trainmon.analysis.host.usage import ratio
from trainmon.analysis.learning import learning_of, preferred_loss
from trainmon.analysis.ledger.bookings import total
from trainmon.analysis.outlook import in_the_long_run, run_seconds_left, upcoming_of
from trainmon.analysis.stacks.profile import Hot, hot_lines
from trainmon.analysis.summary import Summary
from trainmon.assembly.allowance import memory_row, seconds_allowed
from trainmon.assembly.breakdown import breakdown_of, rounded_to_one
from trainmon.assembly.details import mount_rows, system_of
from trainmon.assembly.gpus import gpu_row, imbalance, sync_rows
from trainmon.assembly.records import (
    earlier_points,
    logged_learning,
    notes_on_the_past,
    with_logged_events,
)
from trainmon.assembly.source_notes import source_notes
from trainmon.rules.catalogue import RULES
from trainmon.rules.opportunities import opportunities_of
from trainmon.rules.recurring import lines_of
from trainmon.rules.unchecked import not_measured
from trainmon.rules.verdict import Diagnosis
from trainmon.schema.outlook import LossValue
from trainmon.schema.pace import Epoch, Run, Steps
from trainmon.schema.report import (
    HANGS,
    CpuRow,
    Event,
    EventKind,
    HotLine,
    Kind,
    Phase,
    Point,
    ProcessRow,
    Report,
    Window,
)
from trainmon.schema.tick import Missing
from trainmon.units import rounded, timespan, timestamp

_HOT_LINES, _FILES_NAMED = 12, 3
_WORTH_A_NOTE = 3.0
"""Seconds of teardown. Any Python with torch takes a second or two to exit."""


def assemble(summary: Summary, diagnosis: Diagnosis, history: list[Point]) -> Report:
    trainer, last = summary.trainer, summary.ticks[-1]
    samples = trainer.reads if trainer else None
    loss, learning_rate = _learning(summary)
    return Report(
        verdict=diagnosis.verdict,
        summary=diagnosis.summary,
        steps=_steps(summary, diagnosis),
        loader=summary.pace.loader,
        epoch=_epoch(summary, diagnosis),
        run=_run(summary, diagnosis),
        validation=summary.pace.validation,
        phases=in_order(trainer.phases) if trainer and not summary.other_framework else None,
        findings=list(diagnosis.findings),
        breakdown=breakdown_of(summary, diagnosis.findings),
        events=with_logged_events(summary, _events(summary)),
        missing=_missing(summary),
        notes=_notes(summary) + _not_measured(summary, diagnosis),
        job=last.job,
        window=Window(
            end=timestamp(last.wall_time),
            seconds=round(summary.seconds, 1),
            samples=samples,
            job_ended=last.ended,
            own_cpu=rounded(own_cpu(summary.living)),
            samples_per_second=rounded(ratio(samples, summary.seconds)),
        ),
        hot_lines=_hot("trainer", trainer.hot() if trainer else [])
        + _hot("worker", hot_lines(summary.loader.in_children, summary.code)),
        processes=_processes(summary),
        cpu=_cpu(summary),
        gpus=[gpu_row(card, summary.gpu.match) for card in summary.gpu.cards],
        io=traffic_of(summary.ticks, summary.host.usage, summary.seconds),
        history=history,
        gpu_idle=summary.gpu_time.idle,
        gpu_links=link_rows(summary.gpu, summary.gpu.own),
        gpu_imbalance=imbalance(summary.gpu),
        syncs=sync_rows(summary, list(diagnosis.findings)),
        native=summary.gpu_time.native,
        ending=summary.hangs.ending,
        disks=disks_of(summary.ticks),
        mounts=mount_rows(summary),
        system=system_of(summary),
        model=summary.model.model if summary.model else None,
        batch=summary.model.batch if summary.model else None,
        settings=summary.model.reading.settings if summary.model else None,
        opportunities=opportunities_of(summary, diagnosis.verdict),
        pipeline=stages.rows if (stages := summary.loader.stages) else None,
        sample_size=stages.reading.sample_size if stages else None,
        upcoming=[] if _stands(summary, diagnosis) else upcoming_of(summary),
        loss=loss,
        learning_rate=learning_rate,
        memory=memory_row(summary),
        earlier=earlier_points(summary),
    )


def in_order(phases: dict[Phase, float]) -> dict[Phase, float]:
    return rounded_to_one({each: phases[each] for each in get_args(Phase) if each in phases})


def _steps(summary: Summary, diagnosis: Diagnosis) -> Steps | None:
    """A counter that stood still means 0 in a hang. Otherwise a step outlasted the window."""
    steps = summary.pace.steps
    if steps and summary.model:
        steps = replace(steps, tokens_per_second=summary.model.tokens_per_second)
    stands = diagnosis.verdict in HANGS or (
        summary.hangs.standstill is not None and not summary.hangs.standstill.trainer.busy
    )
    return steps if steps and (steps.per_second or stands) else None


def _epoch(summary: Summary, diagnosis: Diagnosis) -> Epoch | None:
    epoch = summary.pace.epoch
    if epoch is None:
        return None
    left = None if _stands(summary, diagnosis) else in_the_long_run(summary, epoch.seconds_left)
    return replace(epoch, seconds=in_the_long_run(summary, epoch.seconds), seconds_left=left)


def _run(summary: Summary, diagnosis: Diagnosis) -> Run | None:
    left = None if _stands(summary, diagnosis) else run_seconds_left(summary)
    allowed = None if summary.ticks[-1].ended else seconds_allowed(summary)
    run = replace(summary.pace.run or Run(), seconds_left=left, seconds_allowed=allowed)
    return None if run == Run() else run


def _learning(summary: Summary) -> tuple[LossValue | None, float | None]:
    read, (loss, rate) = learning_of(summary), logged_learning(summary)
    rate = rate if read.learning_rate is None else read.learning_rate
    return preferred_loss(read.loss, loss), rate


def _stands(summary: Summary, diagnosis: Diagnosis) -> bool:
    """A job that hangs or has ended has no time left, and nothing to come."""
    return diagnosis.verdict in HANGS or summary.ticks[-1].ended


def _events(summary: Summary) -> list[Event]:
    """Those too cheap for a finding too. Each kind is given by its costliest account."""
    ledger, events = summary.ledger, dict[Kind, Event]()
    for account, entry in sorted(ledger.entries.items(), key=lambda item: -item[1].cost):
        is_a_pause = account.kind in get_args(EventKind) or ledger.period_of(account)
        if is_a_pause and entry.recurs and entry.period and entry.length:
            in_python = total(each for each in entry.bookings if each.work) > entry.cost / 2
            kind = "host_bound" if in_python else account.kind
            location = next((hot.location for hot in lines_of(summary, entry)), None)
            timing = round(entry.period, 3), round(entry.length, 3), len(entry.episodes)
            events.setdefault(kind, Event(kind, *timing, location))
    return list(events.values())


def _missing(summary: Summary) -> list[Missing]:
    missing, gpu = list(summary.missing), summary.gpu
    if gpu.cards and gpu.match == "unclear":
        reason = "NVML lists no process of this job, as in some containers, so its GPU is unknown."
        missing.append(Missing("gpu", reason))
    elif gpu.own and gpu.load is None and not any(card.latest.trouble for card in gpu.own):
        missing.append(Missing("gpu", "The job's GPU does not report its load, as under MIG."))
    return missing


def _notes(summary: Summary) -> list[str]:
    notes = [note for rule in RULES.values() if rule.notes for note in rule.notes(summary)]
    if (exec_time := summary.living[-1].exec_time) is not None:
        when = timespan(max(0.0, summary.ticks[-1].time - exec_time))
        notes.append(f"The job became another program {when} ago, and only that one is judged.")
    if (after := summary.whole.living[-1].time - summary.until) >= _WORTH_A_NOTE:
        notes.append(f"Training ended, and the {timespan(after)} since are left out.")
    notes += [
        f"{file} changed after the job started, so its text is not used."
        for file in summary.ticks[-1].edited_files
    ]
    notes += (
        f"{file} cannot be read, so its lines have no text."
        for file in summary.ticks[-1].unreadable_files[:_FILES_NAMED]
    )
    notes += summary.model.notes if summary.model else []
    notes += notes_on_the_past(summary)
    notes += source_notes(summary.ticks[-1].source_gaps)
    if summary.gpu.match == "guessed":
        notes.append(
            f"That the job is on {summary.gpu.own[0].name} is a guess: NVML does not list its PID, "
            "but it has a CUDA context and no other GPU fits."
        )
    return notes


def _not_measured(summary: Summary, diagnosis: Diagnosis) -> list[str]:
    """A healthy verdict says it itself."""
    is_said = diagnosis.verdict == "healthy" or _stands(summary, diagnosis)
    return [] if is_said else list(filter(None, [not_measured(summary)]))


def _hot(process: Literal["trainer", "worker"], lines: list[Hot]) -> list[HotLine]:
    worth_showing = (hot for hot in lines[:_HOT_LINES] if hot.share >= 0.0055)
    return [HotLine(process, round(hot.share, 3), hot.location) for hot in worth_showing]


def _processes(summary: Summary) -> list[ProcessRow]:
    return [
        ProcessRow(
            pid=each.latest.pid,
            role="trainer" if each.role == "trainer" else "worker",
            state=each.latest.state,
            cpu=rounded(each.cpu / each.seconds),
            queued=rounded(ratio(each.queued, each.seconds)),
            memory_bytes=each.latest.memory,
            read_bytes_per_second=rounded(ratio(each.read_bytes, each.seconds)),
            write_bytes_per_second=rounded(ratio(each.written_bytes, each.seconds)),
            rank=summary.ticks[-1].rank_of(each.latest),
            reads_per_second=rounded(ratio(each.read_calls, each.seconds)),
            storage_wait=rounded(each.blocked_on("file") / each.seconds) if each.waits else None,
        )
        for each in summary.host.usage
        if each.alive and (each.role != "other" or each in summary.loader.environments)
    ]


def _cpu(summary: Summary) -> CpuRow | None:
    cpu = summary.host.cpu
    if cpu is None:
        return None
    memory_limit = summary.host.limits.memory if summary.host.limits else None
    return CpuRow(round(cpu.used, 3), cpu.capacity, cpu.host_cores, memory_limit)
