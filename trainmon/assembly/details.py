"""The report's source excerpts, stacks, and tables of storage and versions."""

from collections import Counter

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from trainmon.analysis.host.storage import main_folder
from trainmon.analysis.stacks.profile import Shares
from trainmon.analysis.summary import Summary
from trainmon.schema.detail import Excerpt, MountRow, Stacks, System, Whose, excerpt_at
from trainmon.schema.report import Finding
from trainmon.schema.tick import Mount


def with_source(finding: Finding, summary: Summary) -> Finding:
    """The shares are of whoever spends the most time on its line."""
    place = finding.location
    if not (place and summary.trainer and summary.side_threads):
        return finding
    runners: dict[Whose, Shares] = {
        "trainer": summary.trainer.shares,
        "worker": summary.loader.workers.shares,
        "thread": summary.side_threads.at_work,
        "helper": summary.loader.helpers,
    }
    excerpts = (
        Excerpt(whose, excerpt_at(place.file, place.line, summary.code.lines, shares.items()))
        for whose, shares in runners.items()
    )
    best = max(
        excerpts, key=lambda e: sum(each.share for each in e.lines if each.line == place.line)
    )
    return replace(finding, source=best if best.lines else None)


def stacks_of(summary: Summary, began: float) -> Stacks | UnsetType:
    if (trainer := summary.trainer) is None:
        return UNSET
    return Stacks(
        trainer=list(trainer.shares.items()),
        workers=list(summary.loader.in_children.items()),
        tracks=[track for tick in summary.ticks for track in tick.tracks],
        roles={each.pid: each.role for each in summary.living[-1].processes},
        training_thread=trainer.thread_id,
        began=began,
        end=summary.ticks[-1].time,
        lines=summary.code.lines,
        code_root=summary.code.root,
    )


def mount_rows(summary: Summary) -> list[MountRow]:
    seconds: dict[str, float] = {}
    looks: Counter[str] = Counter()
    for each in summary.host.usage:
        files = {folder: n for (kind, folder), n in each.waits.items() if kind == "file"}
        a_look = each.blocked_on("file") / sum(files.values()) if files else 0.0
        for folder in filter(None, files):
            seconds[folder] = seconds.get(folder, 0.0) + a_look * files[folder]
            looks[folder] += files[folder]
    holders = {folder: Mount.holding(folder, summary.host.mounts) for folder in looks}
    rows = []
    for mount in dict.fromkeys(filter(None, holders.values())):
        own = Counter({folder: n for folder, n in looks.items() if holders[folder] == mount})
        waiting = round(sum(map(seconds.__getitem__, own)) / summary.seconds, 3)
        main = main_folder(own, summary.host.mounts)
        rows.append(MountRow(mount.path, mount.type, mount.device, main, waiting))
    return sorted(rows, key=lambda row: -row.waiting)


def system_of(summary: Summary) -> System:
    host, runtime = next((t.host for t in reversed(summary.ticks) if t.host), None), summary.runtime
    return System(
        cpu=host.cpu_model if host else None,
        memory_bytes=host.memory_total if host else None,
        kernel=host.kernel if host else None,
        gpu_driver=host.gpu_driver if host else None,
        python=runtime.python_version if runtime else None,
        torch=runtime.torch_version if runtime else None,
        cuda=runtime.cuda_version if runtime else None,
    )
