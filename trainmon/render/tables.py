"""The tables of processes, ranks, GPUs and storage, as every format shows them."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from trainmon.render import gpu_wording
from trainmon.schema.gpu import gpu_number
from trainmon.schema.gpu_rows import GpuRow
from trainmon.schema.report import HotLine, Report
from trainmon.units import UNKNOWN, counted, number, percent, size, speed

R = TypeVar("R")
_STATES = {"R": "running", "S": "asleep", "D": "in I/O", "T": "stopped", "t": "traced"}


class Cell(NamedTuple):
    text: str
    amount: float | None = None
    """What a figure is sorted by."""


class Table(NamedTuple):
    """Columns are in order of importance, so a narrow table drops them from the right."""

    title: str
    header: list[str]
    rows: list[list[Cell]]

    @property
    def texts(self) -> list[list[str]]:
        """With the header, unless there are no rows."""
        return [self.header, *([c.text for c in row] for row in self.rows)] if self.rows else []

    def is_figure(self, column: int) -> bool:
        return any(row[column].amount is not None for row in self.rows)

    def sorted_by(self, name: str, inverted: bool) -> "Table":
        """Figures fall and words rise. What is unknown always comes last."""
        column = self.header.index(name)
        rows = sorted(
            self.rows, key=lambda r: (-(r[column].amount or 0.0), r[column].text), reverse=inverted
        )
        return self._replace(rows=sorted(rows, key=lambda row: row[column].text == UNKNOWN))


def table(title: str, items: Sequence[R], columns: Mapping[str, Callable[[R], Cell]]) -> Table:
    """Columns that would say nothing are left out."""
    cells = {name: list(map(cell_of, items)) for name, cell_of in columns.items()}
    kept = {name: own for name, own in cells.items() if any(c.text != UNKNOWN for c in own)}
    return Table(title, list(kept), list(map(list, zip(*kept.values(), strict=True))))


def figure(amount: float | None, words: Callable[[float | None], str]) -> Cell:
    return Cell(words(amount), amount)


def identifier(value: int, text: str | None = None) -> Cell:
    """Sorted upwards."""
    return Cell(text or str(value), -value)


def process_table(report: Report) -> Table:
    workers = sum(row.role == "worker" for row in report.processes)
    some = f"Trainer and {counted(workers, 'worker')}" if workers else "Trainer, no workers"
    return table(
        some if report.rank is None else f"{some}, of rank {report.rank}",
        report.processes,
        {
            "Role": lambda row: Cell(row.role),
            "PID": lambda row: identifier(row.pid),
            "CPU": lambda row: figure(row.cpu, percent),
            "Queued": lambda row: figure(row.queued, percent),
            "Memory": lambda row: figure(row.memory_bytes, size),
            "Reads": lambda row: figure(row.read_bytes_per_second, speed),
            "On storage": lambda row: figure(row.storage_wait, percent),
            "State": lambda row: Cell(_STATES.get(row.state, row.state)),
        },
    )


def storage_tables(report: Report) -> list[Table]:
    mounts = table(
        "Where the job waits on storage",
        report.mounts,
        {
            "Mount": lambda row: Cell(row.path),
            "Waiting": lambda row: figure(row.waiting, lambda n: f"{n:.2f} processes"),
            "Type": lambda row: Cell(row.type),
            "Folder": lambda row: Cell(row.folder or UNKNOWN),
            "Device": lambda row: Cell(row.device),
        },
    )
    disks = table(
        "The host's disks",
        report.disks,
        {
            "Disk": lambda row: Cell(row.name),
            "Read": lambda row: figure(row.read_bytes_per_second, speed),
            "Written": lambda row: figure(row.write_bytes_per_second, speed),
            "Busy": lambda row: figure(row.busy, percent),
        },
    )
    return [mounts, disks]


def reader_table(report: Report) -> Table:
    return table(
        "The job's reads and writes, with cache hits and pipes",
        report.processes,
        {
            "Role": lambda row: Cell(row.role),
            "PID": lambda row: identifier(row.pid),
            "On storage": lambda row: figure(row.storage_wait, percent),
            "Read": lambda row: figure(row.read_bytes_per_second, speed),
            "Reads/s": lambda row: figure(row.reads_per_second, number),
            "Each": lambda row: figure(
                _each(row.read_bytes_per_second, row.reads_per_second), size
            ),
            "Written": lambda row: figure(row.write_bytes_per_second, speed),
        },
    )


def gpu_table(report: Report) -> Table:
    return table(
        "GPUs",
        sorted(report.gpus, key=lambda gpu: not gpu.used_by_job),
        {
            "GPU": lambda gpu: identifier(gpu.index, gpu_number(gpu.index, gpu.mig_instance)),
            "Whose": lambda gpu: Cell(gpu.trouble or _whose(gpu)),
            "Load": lambda gpu: figure(gpu.load, percent),
            "Memory": lambda gpu: figure(gpu.memory_used_bytes, size),
            "Of": lambda gpu: figure(gpu.memory_total_bytes, size),
            "Power": lambda gpu: Cell(gpu_wording.power(gpu), gpu.power_watts),
            "Heat": lambda gpu: Cell(gpu_wording.temperature(gpu), gpu.temperature_celsius),
            "Clock": lambda gpu: Cell(gpu_wording.clock(gpu), gpu.clock_mhz),
            "SMs": lambda gpu: figure(gpu.sm_activity, percent),
            "Name": lambda gpu: Cell(gpu.name),
        },
    )


def sync_table(report: Report) -> Table:
    return table(
        "Sync points",
        report.syncs,
        {
            "Time": lambda sync: figure(sync.share, percent),
            "Judgement": lambda sync: Cell(gpu_wording.judgement(sync)),
            "Line": lambda sync: Cell(str(sync.location)),
            "Operation": lambda sync: Cell(sync.operation),
            "Source": lambda sync: Cell(sync.location.text or UNKNOWN),
        },
    )


def hot_lines(report: Report) -> list[HotLine]:
    """The trainer's are left out where the breakdown has them."""
    return [hot for hot in report.hot_lines if hot.process == "worker" or not report.breakdown]


def hot_table(report: Report, most: int | None = None) -> Table:
    hottest = sorted(hot_lines(report), key=lambda hot: -hot.share)[:most]
    return table(
        "Hot lines" if report.rank is None else f"Hot lines of rank {report.rank}",
        sorted(hottest, key=lambda hot: hot.process),
        {
            "In": lambda hot: Cell(hot.process),
            "Time": lambda hot: figure(hot.share, percent),
            "Line": lambda hot: Cell(str(hot.location)),
            "Source": lambda hot: Cell(hot.location.text or hot.location.function),
        },
    )


def _each(amount: float | None, calls: float | None) -> float | None:
    return amount / calls if amount is not None and calls else None


def _whose(gpu: GpuRow) -> str:
    if gpu.used_by_job:
        return "the job's?" if gpu.guessed else "the job's"
    return "unknown" if gpu.used_by_job is None else "not the job's"
