"""Joins a live job or a recording to the screen or, without a terminal, to plain lines."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from trainmon.cli.output import say
from trainmon.cli.plain import print_lines
from trainmon.cli.signals import StopSignals
from trainmon.errors import UserError
from trainmon.recording.format import Refused
from trainmon.recording.reader import Empty, Recording
from trainmon.recording.stores import STANDARD_INPUT, FileBytes, MemoryStore
from trainmon.render import gpu_wording, wording
from trainmon.replay.feed import Feed
from trainmon.replay.files import reading
from trainmon.replay.player import Player
from trainmon.schema.look import Look
from trainmon.schema.report import Report
from trainmon.session.hook import Hook
from trainmon.session.outages import cut_short
from trainmon.session.session import Session, file_sink
from trainmon.sources.source import Source

_LOOK_AGAIN = 0.5
_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2


def has_terminal() -> bool:
    streams = (sys.stdin, sys.stdout, sys.stderr)
    return all(each and each.isatty() for each in streams) and os.environ.get("TERM") != "dumb"


def watch_live(
    source: Source,
    code_root: str | None,
    look: Look,
    *,
    native: bool = False,
    record: Path | None = None,
    on_finding: str | None = None,
) -> None:
    sink, memory = file_sink(record) if record else None, MemoryStore()
    hook = Hook(on_finding, quiet=has_terminal()) if on_finding else None
    session = Session(
        source, code_root, sink, hook, every_tick=True, memory=memory if has_terminal() else None
    )
    reports = _with_a_native_dump(session) if native else session.reports()
    try:
        if has_terminal():
            feed = Feed(
                lambda: Player(Recording(memory), code_root),
                reports,
                source.take_native,
                source.refresh,
            )
            try:
                show_screen(feed, look)
            finally:
                source.stop()
                if sink:
                    feed.await_last_tick()
        else:
            StopSignals(source.stop)
            print_lines(reports)
    finally:
        session.close()
    if record:
        say(f"Saved {record}")
        if reason := cut_short(session.last):
            raise UserError(reason)


def _with_a_native_dump(session: Session) -> Iterator[Report]:
    say(gpu_wording.NATIVE_WARNING)
    for count, report in enumerate(session.reports()):
        if not count and session.source.take_native:
            session.source.take_native()
        yield report


def watch_recording(
    path: Path, code_root: str | None, look: Look, *, follow: bool, no_source: bool
) -> None:
    with reading(path):
        player = Player(_opened(path, follow), code_root, no_source)
        if follow:
            player.move("end")
        if path == STANDARD_INPUT:
            _take_keys_from_the_terminal()
        if has_terminal():
            show_screen(Feed(lambda: player), look)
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
    yield player.report()
    try:
        while not (player.finished if follow else player.at_end):
            if player.step():
                yield player.report()
            else:
                time.sleep(_LOOK_AGAIN)
    except KeyboardInterrupt:
        return


def show_screen(feed: Feed, look: Look) -> None:
    # Imported only now, so that the first samples are taken while Textual loads.
    from trainmon.tui.app import TrainmonApp

    app = TrainmonApp(feed, look)
    feed.listener = app.announce
    _leave_on_signals(lambda: app.call_later(app.exit))
    gc.freeze()  # Searching all that was imported for garbage would hold up a key.
    app.run(mouse=look.mouse)
    app.finish_saving()
    if last := feed.live or feed.shown()[0]:
        click.echo(f"{last.verdict}: {wording.headline(last)}")
    for path in app.saved:
        click.echo(f"Saved {path}")
    if feed.failure:
        raise feed.failure


def _leave_on_signals(leave: Callable[[], object]) -> None:
    """When the connection drops, what is being recorded or saved is still finished."""

    def handle(number: int, _frame: object) -> None:
        if number == signal.SIGHUP:
            with open(os.devnull, "w") as nowhere:
                for descriptor in (_STANDARD_OUTPUT, _STANDARD_ERROR):
                    os.dup2(nowhere.fileno(), descriptor)
        else:
            signal.signal(number, signal.SIG_DFL)  # A stalled terminal may keep us from leaving.
        # Only a call from another thread wakes the screen's loop.
        threading.Thread(target=leave, daemon=True).start()

    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, handle)
