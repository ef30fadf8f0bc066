"""The report's GPU rows, and its table of sync points."""

from trainmon.analysis.gpu.card import Card
from trainmon.analysis.gpu.matching import GpuMatch
from trainmon.analysis.gpu.pcie import link_of
from trainmon.analysis.gpu.use import GpuUse
from trainmon.analysis.summary import Summary
from trainmon.rules.support import WORTH_ACTING, workers_set_the_pace
from trainmon.schema.gpu_rows import GpuRow, PcieRow
from trainmon.schema.report import Finding, Judgement, SyncRow
from trainmon.units import rounded

_WORTH_LISTING, _MOST_SYNCS = 0.02, 8


def gpu_row(card: Card, match: GpuMatch) -> GpuRow:
    gpu, link = card.latest, link_of(card)
    pcie = link and link.pcie
    return GpuRow(
        index=gpu.index,
        uuid=gpu.uuid,
        name=gpu.name,
        used_by_job=None if match == "unclear" else card.own,
        load=None if gpu.trouble else rounded(card.load),
        memory_used_bytes=gpu.memory_used,
        memory_total_bytes=gpu.memory_total,
        power_watts=gpu.power,
        power_limit_watts=gpu.power_limit,
        clock_mhz=gpu.clock,
        clock_max_mhz=gpu.clock_max,
        guessed=match == "guessed",
        mig_instance=gpu.instance,
        job_load=None if gpu.trouble else rounded(card.job_load),
        job_memory_bytes=None if gpu.trouble else card.job_memory,
        sm_activity=rounded(card.sm_activity),
        tensor_activity=rounded(card.tensor_activity),
        flop_utilization=rounded(card.flop_utilization),
        temperature_celsius=gpu.temperature,
        clock_reasons=None if gpu.clock_reasons is None else list(gpu.clock_reasons),
        pcie=PcieRow(
            *(pcie.generation, pcie.width, pcie.generation_max, pcie.width_max),
            *(rounded(pcie.received), rounded(pcie.sent)),
        )
        if pcie
        else None,
        nvlink_in_bytes_per_second=rounded(card.rate(lambda each: each.nvlink_received)),
        nvlink_out_bytes_per_second=rounded(card.rate(lambda each: each.nvlink_sent)),
        xids=None if gpu.errors is None else [each.code for each in gpu.errors],
        trouble=gpu.trouble,
    )


def imbalance(gpu: GpuUse) -> float | None:
    loads = [card.load for card in gpu.own if card.load is not None]
    return rounded(max(loads) - min(loads)) if len(loads) > 1 else None


def sync_rows(summary: Summary, findings: list[Finding]) -> list[SyncRow]:
    trainer, native = summary.trainer, summary.gpu_time.native
    if trainer is None:
        return []
    copies = {hot.location for hot in trainer.hot("transfer")}
    lines = [hot for hot in trainer.hot("sync", "transfer") if hot.share >= _WORTH_LISTING]
    return [
        SyncRow(
            hot.location,
            hot.sync,
            round(hot.share, 3),
            _judgement(summary, findings, hot.location in copies),
            confirmed=bool(native and native.waits_for_gpu and native.location == hot.location),
        )
        for hot in lines[:_MOST_SYNCS]
    ]


def _judgement(summary: Summary, findings: list[Finding], is_copy: bool) -> Judgement:
    waiting, trainer = summary.gpu_time.waiting, summary.trainer
    if waiting is None or trainer is None:
        return "unknown"
    if is_copy and waiting.copying > trainer.share("transfer") / 2:
        return "copies"
    if any(finding.kind == "sync_point" for finding in findings):
        return "costs"
    if workers_set_the_pace(summary):
        return "waits"
    # Another job's load can hide the gaps in this one's.
    return "waits" if waiting.cost < WORTH_ACTING and summary.gpu.own_load else "unknown"
