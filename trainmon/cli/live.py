"""Joins a live source to the screen or, without a terminal, to plain lines."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator

import click

from trainmon.errors import UserError
from trainmon.records.report import Report
from trainmon.report import gpu_wording, wording
from trainmon.report.text import render_line, render_text
from trainmon.sources.live import LiveSource
from trainmon.watch import LIVE_WINDOW, Watch

_REPEAT_AFTER = 10


def has_terminal() -> bool:
    streams = (sys.stdin, sys.stdout, sys.stderr)
    return all(each and each.isatty() for each in streams) and os.environ.get("TERM") != "dumb"


def watch_live(pid: int, code_root: str | None, native: bool = False) -> None:
    source = LiveSource(pid)
    if native:
        click.echo(gpu_wording.NATIVE_WARNING, err=True)
    reports = _reports(source, code_root, native)
    if has_terminal():
        _show_screen(source, reports)
    else:
        stop_on_interrupt(source)
        try:
            _print_lines(reports)
        except OSError as error:
            sys.stdout = None  # Python would fail again on flushing it at exit.
            if not isinstance(error, BrokenPipeError):
                raise UserError(f"Cannot write to standard output: {error.strerror}.") from error


def stop_on_interrupt(source: LiveSource) -> None:
    """The first Ctrl-C ends the watching, so that its report is kept. A second one aborts."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        source.stop()

    signal.signal(signal.SIGINT, stop)


def _reports(source: LiveSource, code_root: str | None, native: bool) -> Iterator[Report]:
    watch = Watch(LIVE_WINDOW, code_root)
    for tick in source:
        if native:
            source.take_native()
            native = False
        watch.add(tick)
        yield watch.report()


def _print_lines(reports: Iterator[Report]) -> None:
    report, verdict, unsaid = None, None, 0
    told: set[str] = set()
    for report in reports:
        news = [f"not read: {gap}" for gap in wording.gaps(report)]
        for line in news + ([gpu_wording.native(report.native)] if report.native else []):
            if line not in told:
                told.add(line)
                click.echo(f"{report.window.end} {line}")
        unsaid += 1
        if report.verdict != verdict or unsaid >= _REPEAT_AFTER:
            verdict, unsaid = report.verdict, 0
            click.echo(render_line(report))
    if report:
        click.echo(f"\n{render_text(report)}", nl=False)


class _Feed:
    """Samples on a thread of its own: a stalled terminal freezes the screen's loop."""

    def __init__(self, reports: Iterator[Report]) -> None:
        self.latest: Report | None = None
        self.failure: Exception | None = None
        self.listener: Callable[[], object] = lambda: None
        threading.Thread(target=self._run, args=(reports,), daemon=True).start()

    def _run(self, reports: Iterator[Report]) -> None:
        try:
            for self.latest in reports:
                self.listener()
        except Exception as error:
            self.failure = error
            self.listener()


def _show_screen(source: LiveSource, reports: Iterator[Report]) -> None:
    feed = _Feed(reports)
    # Imported only now, so that the first samples are taken while Textual loads.
    from trainmon.tui.app import TrainmonApp

    app = TrainmonApp(lambda: feed.latest, lambda: feed.failure, source.take_native)
    feed.listener = app.announce
    try:
        app.run()
    finally:
        source.stop()
    app.finish_saving()
    if feed.latest:
        click.echo(f"{feed.latest.verdict}: {wording.headline(feed.latest)}")
    for path in app.saved:
        click.echo(f"Saved {path}")
    if feed.failure:
        raise feed.failure
