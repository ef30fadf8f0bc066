"""The GPUs in full, with the table of sync points."""

from collections.abc import Iterator

from textual.content import Content

from trainmon.records.report import Report
from trainmon.report import gpu_wording
from trainmon.tui.panel import CODE, FIGURE, LABEL, WARNING
from trainmon.tui.verdict import labelled
from trainmon.units import percent


def gpu_details(report: Report, width: int) -> Iterator[Content]:
    if report.syncs:
        yield Content.styled("Sync points", FIGURE)
        yield from (line.truncate(width, ellipsis=True) for line in _sync_table(report))
        yield Content()
    gaps = [("Not read", each.reason) for each in report.missing if each.source == "gpu"]
    yield from labelled(gpu_wording.rows(report) + gaps, width)


def _sync_table(report: Report) -> Iterator[Content]:
    rows = zip(report.syncs, gpu_wording.sync_columns(report), strict=True)
    for sync, (judgement, place, operation) in rows:
        yield Content.assemble(
            (f"{percent(sync.share):>4}  ", FIGURE),
            (f"{judgement}  ", WARNING if sync.judgement == "costs" else LABEL),
            f"{place}  {operation}  ",
            (sync.location.text or "", CODE),
        )
