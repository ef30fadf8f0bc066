"""The trainer waits for batches that workers, a thread or a library are still computing."""

from trainmon.analysis.loader.loading import Loading
from trainmon.analysis.stacks import patterns
from trainmon.analysis.stacks.profile import Hot, hot_lines
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.frameworks.catalogue import hidden_loader
from trainmon.rules.actions import edit
from trainmon.rules.cheaper_loading import cheaper_loading
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.rule import HOST_LIMITS, Rule
from trainmon.rules.stage_evidence import costliest_stage, line_to_change, stage_evidence
from trainmon.rules.support import (
    WORTH_ACTING,
    Claim,
    capped_by_gpu,
    gpu_evidence,
    line_shares,
    margin_of_share,
    mostly,
    where,
)
from trainmon.rules.worker_advice import worker_count, worker_remarks
from trainmon.schema.report import Action
from trainmon.units import counted, percent, points, speed

_OWN_WORK = 0.4  # Of loading. With less, storage is the cause.
_HARDLY_READING = 0.8  # Of loading. With as much computing, a line that reads is costly for that.
_MUCH_SLEEP = 0.2  # Of loading. Less would not change what to fix.
_BEYOND_THE_CORES = 1.15  # The demand for them, with room for the error of its parts.
_ROOM_TO_OVERLAP = 0.6  # Idle cores. With less, the two would only slow each other.
_WORKING_WHILE_AWAITED = 0.7  # Of the wait. Whoever is waited for works through most of it.


def judge(summary: Summary) -> Claim | None:
    trainer, loading = summary.trainer, summary.loader.loading
    claims = [_elsewhere(summary, trainer)] if trainer else []
    if loading and loading.workers and not loading.uneven:
        claims.append(_workers(summary, loading))
    return max(filter(None, claims), key=lambda claim: claim.cost, default=None)


def _workers(summary: Summary, loading: Loading) -> Claim | None:
    wait, computing = loading.trainer_share, 1 - loading.storage_share
    if computing < _OWN_WORK or loading.busy < _WORKING_WHILE_AWAITED * wait:
        return None
    waited = loading.saved_by_removing(computing) - _held_up_by_us(summary, loading)
    cost, margin = capped_by_gpu(summary, waited), margin_of_share(summary, wait)
    crowding = _taken_from_the_trainer(summary, loading)
    cost = max(cost, crowding)
    reads = {hot.location for hot in loading.hot_reads} if computing < _HARDLY_READING else set()
    hottest = next((hot for hot in loading.hot if hot.location not in reads), None)
    one = loading.workers == 1
    sentence = f"Training waits for data {percent(wait)} of the time."
    if crowding > wait + WORTH_ACTING / 2:
        sentence = f"The workers take the trainer's cores, which costs {percent(cost)} of the time."
    elif summary.trainer is None:
        sentence = f"The trainer sleeps {percent(wait)} of the time, while its "
        sentence += f"{'worker never rests' if one else 'workers never rest'}."
    line = hottest.location if hottest else None
    if stage := costliest_stage(summary, line):
        sentence += f" {stage}"
    elif hottest:
        sentence += f" The {'worker is' if one else 'workers are'} busy{mostly(hottest)}."
    evidence = [
        f"{counted(loading.workers, 'worker')}, loading "
        f"{percent(min(1.0, loading.busy / loading.workers))} of the time, and on a CPU for "
        f"{percent(loading.on_cpu)} of that.",
        *stage_evidence(summary, loading),
    ]
    if loading.activity and not summary.loader.stages:
        evidence.append(f"The largest part is {loading.activity}.")
    if loading.sleeping >= _MUCH_SLEEP:
        evidence.append(f"{percent(loading.sleeping)} of loading time is spent in sleep calls.")
    if loading.storage.device_bytes_per_second is not None:
        evidence.append(
            f"Disk reads: {speed(loading.storage.device_bytes_per_second)}; waits on storage "
            f"take {percent(loading.storage_share)} of loading time."
        )
    if points(cost) < points(wait) and points(_held_up_by_us(summary, loading)):
        evidence.append("The cost leaves out the wait that trainmon itself causes.")
    removed = gain(summary, cost, margin, beside=True)
    line = line_to_change(summary, loading, line)
    if line is None and summary.trainer:
        line = next((hot.location for hot in summary.trainer.hot("data")), None)
    workers, cheaper = worker_count(summary), cheaper_loading(summary, loading, removed, line)
    if workers and workers[0].value == 0:
        cheaper = []  # The workers cost more than their work does.
    return Claim(
        kind="slow_workers",
        summary=sentence,
        cost=cost,
        margin=margin,
        speedup=removed,
        location=line,
        evidence=evidence + worker_remarks(summary) + gpu_evidence(summary),
        advice=workers + cheaper,
    )


def _held_up_by_us(summary: Summary, loading: Loading) -> float:
    """The share of a worker's time in which trainmon has its core."""
    queued = (loading.queued or 0.0) * loading.busy / loading.workers
    return queued * summary.host.cpu.queued_for_us if summary.host.cpu else 0.0


def _taken_from_the_trainer(summary: Summary, loading: Loading) -> float:
    """Nobody waits for a batch where the workers slow the trainer down to their own pace."""
    pipeline = summary.loader.pipeline
    if not (pipeline and loading.crowds_the_trainer and summary.trainer):
        return 0.0
    demand = pipeline.trainer_cpu + pipeline.loading_cpu
    if demand < _BEYOND_THE_CORES * pipeline.cores * pipeline.trainer:
        return 0.0  # There is room for both. The trainer queued behind trainmon, or by chance.
    without = pipeline.with_loading(loading.storage_share).seconds
    theirs = pipeline.loading_cpu / demand
    return capped_by_gpu(summary, min(1 - without, theirs + loading.trainer_share))


def _elsewhere(summary: Summary, trainer: TrainerTime) -> Claim | None:
    """A prefetch thread or process, or a library that loads out of our sight."""
    waits, threads = summary.loader.data_time.get("awaiting another loader"), summary.side_threads
    if not waits or threads is None:
        return None
    wait = sum(waits.values())
    usual = max(waits, key=waits.__getitem__)
    library = found.name if (found := hidden_loader(usual)) else None
    between_processes = any("/multiprocessing/" in f.file for f in usual)
    who = "process" if between_processes else "thread"
    making = summary.loader.helpers if between_processes else threads.making_batches
    lines = hot_lines(making, trainer.code)
    if library:
        location = next((hot.location for hot in hot_lines(waits, trainer.code)), None)
        source = f"from {library} {percent(wait)} of the time."
        evidence = [
            f"{library} loads where trainmon cannot see, so the line is the one that waits."
        ]
        advice = [edit(f"Profile it with {library}'s own tools, or give it more parallelism.")]
    elif sum(hot.share for hot in lines) >= _WORKING_WHILE_AWAITED * wait:
        location = lines[0].location
        source = f"{percent(wait)} of the time. A {who} spends it in {where(lines[0])}."
        evidence = line_shares(lines, f"a {who}'s time")
        advice = _for_a_producer(summary, trainer, lines, wait, between_processes)
    else:
        return None
    cost, margin = capped_by_gpu(summary, wait), trainer.margin(wait)
    return Claim(
        kind="slow_workers",
        summary=f"Training waits for data {source}",
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, beside=True),
        location=location,
        evidence=evidence + gpu_evidence(summary),
        advice=advice,
    )


def _for_a_producer(
    summary: Summary, trainer: TrainerTime, lines: list[Hot], wait: float, is_a_process: bool
) -> list[Action]:
    busy, first, margin = sum(hot.share for hot in lines), lines[0], trainer.margin(wait)
    saved = capped_by_gpu(summary, min(wait, first.function_share))
    by = narrowed(summary, gain(summary, saved, margin, beside=True))
    actions = [edit(f"Speed up {where(first)}.", first.location, by)]
    if not is_a_process:
        return [*actions, edit("Threads share one GIL: for Python code, use worker processes.")]
    # It rests while the trainer trains, and the trainer waits while it works.
    overlap = capped_by_gpu(summary, min(wait, 1 - busy))
    has_a_core = summary.host.cpu is not None and summary.host.cpu.idle >= _ROOM_TO_OVERLAP
    if overlap < WORTH_ACTING or not has_a_core:
        return actions
    waits_at = next((hot.location for hot in trainer.hot("data")), None)
    text = (
        "The producer and the trainer take turns: ask for the next round before training on this."
    )
    price = "If the producer uses the model, its copy is then one round old."
    by = narrowed(summary, gain(summary, overlap, margin))
    may_use_it = any(map(patterns.MODULE_CALL.found_in, summary.loader.helpers))
    return [edit(text, waits_at, by, "training" if may_use_it else "none", price), *actions]


RULE = Rule(
    title="Slow DataLoader workers",
    judge=judge,
    rows="loader",
    needs_steps=False,
    phases=("data",),
    causes=HOST_LIMITS,
)
