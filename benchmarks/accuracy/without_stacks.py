"""The same jobs, watched without the right to read their stacks.

Another user's watch is real. Yama's refusal is imitated, as few build hosts have Yama: the files
and calls that it guards fail as they would under scope 1.
"""

import lzma
import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest import mock

import msgspec

from benchmarks.accuracy import storage
from benchmarks.accuracy.capture import WATCH_SECONDS, stand_ins
from benchmarks.accuracy.case import Case, Skipped
from benchmarks.accuracy.cases import CASES
from benchmarks.accuracy.gpu_hosts import host_for
from benchmarks.accuracy.neutral import neutral
from benchmarks.accuracy.running import settle, started
from benchmarks.accuracy.tables import bold, table
from trainmon.probes.linux import procfs
from trainmon.probes.stacks.pyspy import Run
from trainmon.rules.catalogue import RULES
from trainmon.schema.report import HANGS, Report
from trainmon.schema.tick import Tick
from trainmon.session.watch import Watch
from trainmon.sources.live import LiveSource

MODES = ("Ptrace refused", "Another user's job")
_NOBODY = 65534
_READABLE = {"slow_workers", "slow_storage", "cpu_limited", "oversubscription", *HANGS}
_ON_GPUS = ("starved-one-of-eight", "pause", "hot", "another-job", "healthy-harmless-sync")
_LOOK_ALIKES = ("small-photos", "busy-worker", "page-cache", "fills-the-host", "idle-workers")
CHOSEN = [
    case
    for case in CASES
    if (
        case.ranks == 1 and case.device == "cpu" and case.faults and case.faults.keys() <= _READABLE
    )
    or case.name.removeprefix("simulated-") in _ON_GPUS
    or case.name.removeprefix("healthy-") in _LOOK_ALIKES
]


def path_of(folder: Path, case: Case) -> Path:
    return storage.capture_path(folder, f"without-stacks-{case.name}")


def capture(case: Case, folder: Path) -> None:
    if os.geteuid():
        raise Skipped("becoming another user needs root")
    with host_for(case), ExitStack() as stack:
        job = stack.enter_context(started(case))
        if case.neighbour:
            script, *arguments = case.neighbour
            beside = replace(case, script=script, arguments=tuple(arguments))
            stack.enter_context(started(beside)).wait_for_training()
        settle(job, case)
        if state := os.environ.get("SIM_GPU_STATE"):
            Path(state).chmod(0o666)
            Path(state).parent.chmod(0o755)
        with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
            watches = [pool.submit(each, job.process.pid) for each in (_refused, _as_nobody)]
            ticks = [neutral(each.result(), stand_ins(case, job)) for each in watches]
    path_of(folder, case).write_bytes(lzma.compress(msgspec.json.encode(ticks)))


def reports_of(folder: Path, case: Case) -> list[Report]:
    data, reports = lzma.decompress(path_of(folder, case).read_bytes()), []
    for ticks in msgspec.json.decode(data, type=list[list[Tick]]):
        watch = Watch()
        for tick in ticks:
            watch.add(tick)
        reports.append(watch.report())
    return reports


def mark(case: Case, report: Report) -> str:
    """Either kind of hang counts for the other, since only stacks tell them apart for sure."""
    if all(RULES[each.kind].is_symptom for each in report.findings) and case.faults:
        return "null"
    if not report.findings:
        return "right"
    planted = next(iter(case.faults), None)
    return (
        "right"
        if report.verdict == planted or (case.hangs and report.verdict in HANGS)
        else "wrong"
    )


def results(folder: Path) -> str:
    reports = {c.name: reports_of(folder, c) for c in CHOSEN if path_of(folder, c).exists()}
    cases = [case for case in CHOSEN if case.name in reports]
    rows = [
        (c.name, *(bold(r.verdict, mark(c, r) != "right") for r in reports[c.name])) for c in cases
    ]

    def tally(faulty: bool, mode: int) -> str:
        marks = [mark(c, reports[c.name][mode]) for c in cases if bool(c.faults) == faulty]
        return f"{marks.count('right')} of {len(marks)}; {marks.count('wrong')} wrong"

    totals = [
        (title, *(tally(faulty, mode) for mode in range(len(MODES))))
        for title, faulty in (("Planted causes named", True), ("Healthy jobs left alone", False))
    ]
    return f"### Without stacks\n\n{table(('Case', *MODES), totals + rows)}"


def _as_nobody(pid: int) -> list[Tick]:
    os.setgroups([])
    os.setresgid(*[_NOBODY] * 3)
    os.setresuid(*[_NOBODY] * 3)
    return _watch(pid)


def _refused(pid: int) -> list[Tick]:
    read, refusal = procfs.read, Run(pid, b"", "Permission Denied", *[0.0] * 5, None, False)
    with (
        mock.patch.object(
            procfs, "read", lambda path: None if path.endswith("/syscall") else read(path)
        ),
        mock.patch("trainmon.probes.cpython.interpreter.Memory", side_effect=PermissionError),
        mock.patch("trainmon.probes.stacks.pyspy.PySpy.record", return_value=refusal),
    ):
        return _watch(pid)


def _watch(pid: int) -> list[Tick]:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return list(LiveSource(pid, WATCH_SECONDS))
