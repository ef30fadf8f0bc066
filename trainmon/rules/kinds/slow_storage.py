"""The workers, or the trainer itself, block in opens, reads, page faults or network reads."""

from collections.abc import Sequence

from trainmon.analysis.host.storage import Storage
from trainmon.analysis.host.traffic import traffic_of
from trainmon.analysis.stacks.profile import Hot, hot_lines, only
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit
from trainmon.rules.gain import gain, narrowed
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim, capped_by_gpu, gpu_evidence, line_shares, margin_of_share
from trainmon.rules.worker_advice import worker_count, worker_remarks
from trainmon.schema.report import Action
from trainmon.units import number, percent, size, speed

_STORAGE_WORK = 0.45  # Of loading. With less, the workers' own code is the larger cause.
_FEWEST_LOOKS = 5  # Fewer may all have caught one slow open.
_SMALL_READ = 128_000  # Bytes, about what the kernel reads ahead.
_MAPPED = 50  # Times the bytes of the read calls. Reading ahead cannot explain as many.
_REMOTE = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "fuse", "9p", "wekafs")


def judge(summary: Summary) -> Claim | None:
    claims = _in_loader(summary), _outside_loader(summary)
    return max(filter(None, claims), key=lambda claim: claim.cost, default=None)


def _in_loader(summary: Summary) -> Claim | None:
    loading = summary.loader.loading
    if loading is None or loading.storage_share < _STORAGE_WORK:
        return None
    wait = loading.trainer_share
    who = {0: "It", 1: "The worker"}.get(loading.workers, "The workers")
    return _claim(
        summary,
        loading.storage,
        cost=capped_by_gpu(summary, loading.saved_by_removing(loading.storage_share)),
        opening=f"Training waits for data {percent(wait)} of the time. "
        f"{who} {'are' if loading.workers > 1 else 'is'} held up by",
        lines=loading.hot_reads or loading.hot,
        evidence=[
            f"Storage takes {percent(loading.storage_share)} of loading time.",
            *line_shares(loading.hot, "loading time"),
            *worker_remarks(summary),
        ],
        last_advice=worker_count(summary),
    )


def _outside_loader(summary: Summary) -> Claim | None:
    """Plenty of jobs read their batches without a DataLoader."""
    trainer, storage, lines = summary.trainer, summary.host.trainer_storage, []
    share = storage.blocked / summary.seconds
    if trainer:
        reading = only(
            trainer.within("other", "forward"),
            lambda stack: any(trainer.code.tag(frame) in ("read", "decode") for frame in stack),
        )
        if summary.loader.loading and not summary.loader.loading.workers and not reading:
            return None
        stacks = reading or trainer.within("other")
        share, lines = min(share, sum(stacks.values())), hot_lines(stacks, trainer.code)
    elif _mostly_writes(summary):
        return None  # Without stacks, a save looks the same.
    overlap = "Read ahead in a thread or in DataLoader workers, so that training goes on meanwhile."
    return _claim(
        summary,
        storage,
        cost=capped_by_gpu(summary, share),
        opening=f"For {percent(share)} of the time the trainer is held up by",
        lines=lines,
        evidence=line_shares(lines, "the trainer's time"),
        last_advice=[overlap] if trainer else [],
    )


def _mostly_writes(summary: Summary) -> bool:
    io = traffic_of(summary.ticks, summary.host.usage, summary.seconds)
    read = max(io.disk_read_bytes_per_second or 0, io.job_read_bytes_per_second or 0)
    return max(io.disk_write_bytes_per_second or 0, io.network_out_bytes_per_second or 0) > read


def _claim(
    summary: Summary,
    storage: Storage,
    *,
    cost: float,
    opening: str,
    lines: list[Hot],
    evidence: list[str],
    last_advice: Sequence[str | Action],
) -> Claim | None:
    if storage.looks < _FEWEST_LOOKS and not storage.through_a_thread:
        return None
    margin, loading = margin_of_share(summary, cost), summary.loader.loading
    location = lines[0].location if lines else None
    removed = gain(summary, cost, margin, beside=bool(loading and loading.workers))
    first, *others = _advice(summary, storage)
    return Claim(
        kind="slow_storage",
        summary=f"{opening} {_source(storage)}{f', at {location}' if location else ''}.",
        cost=cost,
        margin=margin,
        speedup=removed,
        location=location,
        evidence=_reads(storage) + evidence + gpu_evidence(summary),
        advice=[edit(first, gain=narrowed(summary, removed)), *others, *last_advice],
        taken_from=("costly_code",),
    )


def _source(storage: Storage) -> str:
    if storage.over_network:
        return "reads from the network"
    text = "storage: reads" + (f" of {size(storage.read_size)}" if _by_calls(storage) else "")
    if storage.folder:
        text += f" from {storage.folder}"
    return f"{text} ({storage.mount.type} on {storage.mount.path})" if storage.mount else text


def _by_calls(storage: Storage) -> bool:
    """Memory-mapped files make no read calls, so the few that remain say nothing of them."""
    mapped = (storage.device_bytes_per_second or 0.0) > _MAPPED * (storage.bytes_per_second or 0.0)
    return storage.read_size is not None and not storage.over_network and not mapped


def _reads(storage: Storage) -> list[str]:
    evidence = []
    if mount := storage.mount:
        evidence.append(f"{storage.folder} is on {mount.path} ({mount.type}, {mount.device}).")
    if _by_calls(storage):
        evidence.append(
            f"{number(storage.reads_per_second)} reads a second of {size(storage.read_size)} "
            f"on average: {speed(storage.bytes_per_second)}."
        )
    elif storage.device_bytes_per_second:
        evidence.append(f"Disk reads: {speed(storage.device_bytes_per_second)}.")
    return evidence


def _advice(summary: Summary, storage: Storage) -> list[str]:
    advice = []
    if storage.over_network:
        advice.append("Download the data to a local disk once, or stream it in large shards.")
    elif storage.mount and storage.mount.type.startswith(_REMOTE):
        advice.append(f"Copy the data from this {storage.mount.type} mount to a local SSD.")
    if _by_calls(storage) and (storage.read_size or 0) < _SMALL_READ:
        advice.append("Pack the small files into a few large shards or one array.")
    elif not advice:
        advice.append("Read less or more sequentially, or move the data to a faster disk.")
    limit = summary.host.limits.memory if summary.host.limits else None
    if room := min(filter(None, (summary.host.memory_available, limit)), default=None):
        advice.append(f"If the data is well under {size(room)}, load it into memory once.")
    return advice


RULE = Rule(
    title="Slow storage", judge=judge, rows="loader", needs_steps=False, phases=("data", "other")
)
