"""Joins a live job or a recording to the screen or, without a terminal, to plain lines."""

import contextlib
import gc
import os
import sys
import threading
import time
from collections.abc import Generator, Iterator
from pathlib import Path

import click

from trainmon.cli.output import say
from trainmon.cli.plain import print_lines
from trainmon.cli.signals import StopSignals
from trainmon.cli.terminal import can_redraw
from trainmon.errors import UserError
from trainmon.probes.linux.job_log import JobLog
from trainmon.recording.format import Refused
from trainmon.recording.reader import Empty, Recording
from trainmon.recording.stores import STANDARD_INPUT, FileBytes, MemoryStore
from trainmon.render import gpu_wording, wording
from trainmon.replay.feed import Feed
from trainmon.replay.files import reading
from trainmon.replay.player import Player
from trainmon.schema.log import LogText
from trainmon.schema.look import Look
from trainmon.schema.report import Report
from trainmon.session.hook import Hook
from trainmon.session.outages import cut_short
from trainmon.session.session import Session, file_sink
from trainmon.sources.source import Source

_LOOK_AGAIN = 0.5
_REPLAYED = "A recording holds none of the job's output."
_REMOTE = "The job's output is never sent on, so it shows only without --sudo and on its own host."


class WentBack(Exception):
    """The user has left a job's screen for the table of all jobs."""


def has_terminal() -> bool:
    return all(map(can_redraw, (sys.stdin, sys.stdout, sys.stderr)))


def watch_live(
    source: Source,
    code_root: str | None,
    look: Look,
    *,
    local_pid: int | None,
    native: bool = False,
    record: Path | None = None,
    on_finding: str | None = None,
) -> None:
    """`local_pid` is the job's if this very process reads it, and so may show its output."""
    sink, memory = file_sink(record) if record else None, MemoryStore()
    told = threading.Event()

    def stop() -> None:
        source.stop()
        told.set()

    signals, on_screen = StopSignals(stop), has_terminal()
    hook = Hook(on_finding, quiet=on_screen) if on_finding else None
    session = Session(
        source, code_root, sink, hook, every_tick=True, memory=memory if on_screen else None
    )
    reports = _reports(session, native)
    try:
        if on_screen:
            log = JobLog(local_pid) if local_pid else None
            feed = Feed(
                lambda: Player(Recording(memory), code_root),
                _with_log(reports, log) if log else reports,
                source.take_native,
                source.refresh,
            )
            try:
                _show(feed, look, log or _REMOTE, signals, told)
            finally:
                source.stop()
                feed.await_last_tick()
        else:
            signals.leave_with_the_reader()
            try:
                print_lines(reports)
            finally:
                reports.close()  # The recording needs its end even if the lines' reader has gone.
    finally:
        session.close()
    if record:
        say(f"Saved {record}")
        if reason := cut_short(session.last):
            raise UserError(reason)


def _reports(session: Session, native: bool) -> Generator[Report, None, None]:
    if native:
        say(gpu_wording.NATIVE_WARNING)
    for count, report in enumerate(session.reports()):
        if native and not count and session.source.take_native:
            session.source.take_native()
        yield report


def _with_log(reports: Iterator[Report], log: JobLog) -> Iterator[Report]:
    """Of several ranks it follows the first, which is the one that usually logs."""
    for report in reports:
        if report.ranks:
            log.follow(min(report.ranks, key=lambda row: row.rank).pid)
        elif trainers := [row.pid for row in report.processes if row.role == "trainer"]:
            log.follow(trainers[0])
        yield report


def watch_recording(
    path: Path,
    code_root: str | None,
    look: Look,
    *,
    follow: bool,
    no_source: bool,
    local_pid: int | None = None,
) -> None:
    """`local_pid` is that of a job on this host whose recording it is."""
    with reading(path):
        player = Player(_opened(path, follow), code_root, no_source)
        if follow:
            player.move("end")
        if path == STANDARD_INPUT:
            _take_keys_from_the_terminal()
        if has_terminal():
            show_screen(Feed(lambda: player), look, JobLog(local_pid) if local_pid else None)
        else:
            print_lines(_replayed(player, follow))


def _take_keys_from_the_terminal() -> None:
    with contextlib.suppress(OSError), open("/dev/tty", "rb", 0) as terminal:
        os.dup2(terminal.fileno(), sys.stdin.fileno())


def _opened(path: Path, follow: bool) -> Recording:
    if follow and not FileBytes.open(path).is_regular:
        raise Refused("is not a regular file, which --follow needs")
    while True:
        try:
            recording = Recording.open(path)
            if follow and isinstance(recording.source, FileBytes) and recording.source.is_copy:
                raise Refused("was unpacked or gzipped again, so --follow cannot see it grow")
            return recording
        except Empty:
            if not follow:
                raise
        time.sleep(_LOOK_AGAIN)


def _replayed(player: Player, follow: bool) -> Iterator[Report]:
    told = threading.Event()
    StopSignals(told.set).leave_with_the_reader()
    yield player.report()
    while not (told.is_set() or (player.finished if follow else player.at_end)):
        if player.step():
            yield player.report()
        else:
            told.wait(_LOOK_AGAIN)


def show_screen(feed: Feed, look: Look, log: JobLog | None = None) -> None:
    told = threading.Event()
    _show(feed, look, log or _REPLAYED, StopSignals(told.set), told)


def _show(
    feed: Feed, look: Look, log: JobLog | str, signals: StopSignals, told: threading.Event
) -> None:
    """`log` is the job's output, or the reason why there is none."""
    # Imported only now, so that the first samples are taken while Textual loads.
    from trainmon.tui.app import TrainmonApp

    def read_log() -> tuple[LogText, ...]:
        return (LogText("Output", problem=log),) if isinstance(log, str) else log.look()

    app = TrainmonApp(feed, look, read_log)
    feed.listener = app.announce
    gc.freeze()  # Searching all that was imported for garbage would hold up a key.
    app.run_until(told, mouse=look.mouse)
    if app.went_back and not signals.came:
        signals.release()
        app.finish_saving()
        for path in app.saved:
            print_last_words(f"Saved {path}")
        feed.close()
        if isinstance(log, JobLog):
            log.close()
        gc.unfreeze()
        raise WentBack
    signals.leave()
    app.finish_saving()
    if last := feed.live or feed.shown()[0]:
        print_last_words(f"{last.verdict}: {wording.headline(last)}")
    for path in app.saved:
        print_last_words(f"Saved {path}")
    if feed.failure:
        raise feed.failure


def print_last_words(line: str) -> None:
    """After the screen, whose terminal may have gone."""
    try:
        click.echo(line)
    except OSError:
        sys.stdout = None  # Python would fail again on flushing it at exit.
