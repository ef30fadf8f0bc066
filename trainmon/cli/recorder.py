"""`run`'s recorder, which has a process of its own."""

import os
import sys
import threading
from pathlib import Path
from stat import S_ISFIFO
from typing import NamedTuple

from trainmon.cli.output import say
from trainmon.cli.stand_in import StandIn
from trainmon.cli.terminal import terminal_of
from trainmon.errors import UserError, cannot_write
from trainmon.launch.bare import NOT_EXECUTABLE, NOT_FOUND
from trainmon.launch.files import File, create_free
from trainmon.launch.trainers import Trainers
from trainmon.probes.budget import Budget
from trainmon.probes.linux import procfs
from trainmon.probes.linux.last_words import open_inbox
from trainmon.probes.linux.target import Target
from trainmon.probes.ranks.slurm import is_srun
from trainmon.recording.keeper import create_elsewhere
from trainmon.recording.reader import Recording
from trainmon.recording.sink import FileSink
from trainmon.render.text import render_text
from trainmon.replay.files import reading
from trainmon.replay.whole import report_from
from trainmon.session.hook import Hook
from trainmon.session.session import Session
from trainmon.sources.followed import Srun
from trainmon.sources.live import LiveSource
from trainmon.sources.redacted import Redacted
from trainmon.sources.routes import Request
from trainmon.sources.slurm_life import SlurmSource
from trainmon.sources.source import Source


class Recorder(NamedTuple):
    on_finding: str | None
    code_root: str | None
    no_source: bool
    budget: float | None

    def record(self, job: int, first: File, orphaned: threading.Event) -> None:
        """Each trainer that the command starts in turn gets a file."""
        open_inbox()
        stat = procfs.stat(job)
        trainers = Trainers(Target(job, stat.started if stat else 0.0), orphaned)
        file: File | None = first
        prelude: Session | None = None
        is_cleared = False
        for trainer in trainers:
            on_nodes = is_srun(trainer.pid)
            try:
                source = (self._open_step if on_nodes else self._open)(trainer, trainers, first)
            except UserError as error:
                if on_nodes and trainer.alive():
                    say(f"trainmon: This srun is not recorded. {error}")
                continue  # Otherwise it has just ended.
            source = Redacted(source) if self.no_source else source
            try:
                file = file or _next_file(first, is_cleared)
            except UserError as error:
                say(f"trainmon: {error}")
                continue
            if prelude:
                _empty(prelude, file)
            hook = Hook(self.on_finding, quiet=False) if self.on_finding else None
            sink = FileSink(os.dup(file.descriptor), str(file.path), file.real_path)
            session = Session(source, self.code_root, sink, hook, every_tick=False)
            session.record(say)
            may_be_emptied = file.is_regular and not sink.displaced
            is_a_prelude = may_be_emptied and trainers.was_a_prelude(session.first_step)
            prelude = session if is_a_prelude else None
            if not prelude:
                os.close(file.descriptor)
                say(f"\n{_close_and_sum_up(session, file.path)}")
                file, is_cleared = None, is_cleared or bool(sink.displaced)
        if file and prelude:
            say(f"\n{_close_and_sum_up(prelude, file.path)}")
        elif file and not _never_started(job):
            say("trainmon: no Python trainer ran for long enough to be recorded.")

    def _open(self, trainer: Target, trainers: Trainers, first: File) -> Source:
        """A pipe cannot begin anew, so its one recording follows a wrapper to its trainers."""
        piped = S_ISFIFO(first.created.st_mode)
        return LiveSource(
            trainer.pid,
            goes_on=lambda: trainers.goes_on() and (piped or not trainers.gives_way()),
            named=False,
            budget=Budget(self.budget),
            unwrap=piped,
        )

    def _open_step(self, srun: Target, trainers: Trainers, first: File) -> Source:
        """Waits until one of its tasks has loaded torch."""
        step = Srun(srun, StandIn.option(first.real_path))
        request = Request(None, None, False, self.budget)
        return SlurmSource(step, request, follows=True, is_wanted=trainers.goes_on)


def _next_file(first: File, is_cleared: bool) -> File:
    """Beside the first, unless the job clears that folder."""
    if not is_cleared and first.real_path.parent.is_dir():
        return create_free(first.path)
    try:
        descriptor, path = create_elsewhere()
    except OSError as error:
        raise UserError(f"{cannot_write('the next recording', error)}.") from error
    return File.of(path, descriptor)


def _empty(session: Session, file: File) -> None:
    if session.sink:
        session.sink.abandon()
    os.ftruncate(file.descriptor, 0)
    os.lseek(file.descriptor, 0, os.SEEK_SET)


def _never_started(job: int) -> bool:
    stat = procfs.stat(job)
    return stat is not None and (stat.wait_status or 0) >> 8 in (NOT_EXECUTABLE, NOT_FOUND)


def _close_and_sum_up(session: Session, name: Path) -> str:
    """The report of the whole run or, if its file cannot give that, of its last moments."""
    terminal = terminal_of(sys.stderr)
    summary = render_text(session.monitor.latest, terminal) if session.monitor.latest else ""
    problem = None
    try:
        session.close()
    except UserError as error:
        problem = error
    # A pipe has no path, and reading it would take from its reader.
    path = session.sink.path if session.sink else None
    is_displaced = bool(session.sink and session.sink.displaced)
    if path and (is_displaced or not problem):
        try:
            with reading(path):
                recording = Recording.open(path)
                report = report_from(recording, session.monitor.log, *recording.bounds(), None)
            summary = render_text(report, terminal)
        except UserError as error:
            problem = problem or error
    if problem:
        return f"{summary}\ntrainmon: {problem}"
    return f"{summary}\nSaved {name}" if path else summary
