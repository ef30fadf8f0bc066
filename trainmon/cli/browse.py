"""Goes back and forth between the table of all jobs and the screen of one."""

import contextlib
import gc
import logging
import socket
import threading
from collections.abc import Callable, Sequence

from trainmon.cli.live import WentBack
from trainmon.cli.place import Place
from trainmon.cli.signals import StopSignals
from trainmon.cli.top import host_names, open_survey
from trainmon.errors import UserError
from trainmon.probes.host_reader import HostReader
from trainmon.schema.look import Look
from trainmon.schema.top import Top, TopRow
from trainmon.sources.source import Source
from trainmon.survey.survey import Survey

_log = logging.getLogger(__name__)
_CLOSING_PATIENCE = 4.0  # Seconds, in which collectors on other hosts end by themselves.


class _Feed:
    """Runs the survey on a thread of its own, as a stalled terminal freezes the screen."""

    def __init__(self, survey: Survey) -> None:
        self.latest: Top | None = None
        self.failure: Exception | None = None
        self.listener: Callable[[], object] = lambda: None
        self._survey = survey
        self._thread = threading.Thread(target=self._run, name="survey", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._survey.stop()
        self._thread.join(_CLOSING_PATIENCE)

    def _run(self) -> None:
        try:
            for top in self._survey:
                self.latest = top
                self.listener()
        except Exception as error:
            _log.debug("Making the table failed", exc_info=True)
            self.failure = error
            self.listener()


def browse(
    place: Place,
    look: Look,
    watch: Callable[[Place, Source, Look], None],
    native: bool = False,
    comes_back: bool = True,
) -> None:
    """`watch` shows one job. The looks at the others go on meanwhile, if it `comes_back`."""
    host = HostReader()
    survey = open_survey(place, host)
    with contextlib.closing(_Feed(survey)) as feed:
        job, notice = None, None
        while job := _choose(feed, place, look, job, notice):
            its_place = _place_of(job, place, feed.latest.jobs if feed.latest else [])
            try:
                source, notice = its_place.open(native=native, screen=True, host=host), None
            except UserError as error:
                notice = str(error)
                continue
            if not comes_back:
                feed.close()
            try:
                watch(its_place, source, look._replace(goes_back=comes_back))
            except WentBack:
                survey.look_again(job.pid)
            else:
                return
            del source
            gc.collect()  # That screen's parts refer to each other, and the next would freeze them.


def _choose(
    feed: _Feed, place: Place, look: Look, last: TopRow | None, notice: str | None
) -> TopRow | None:
    told = threading.Event()
    signals = StopSignals(told.set)
    # Imported only now, so that the first looks begin while Textual loads.
    from trainmon.tui.top import TopApp

    chosen = (last.host, last.pid) if last else None
    app = TopApp(feed, look, _name_of(place), place.is_elsewhere, chosen, notice)
    feed.listener = app.announce
    job = app.run_until(told, mouse=look.mouse)
    if feed.failure:
        raise feed.failure
    if job is None or signals.came:
        signals.leave()
        return None
    signals.release()
    return job


def _name_of(place: Place) -> str:
    names = [*host_names(place), *["Slurm"] * (place.slurm is not None)]
    return ", ".join(names) or socket.gethostname()


def _place_of(job: TopRow, place: Place, jobs: Sequence[TopRow]) -> Place:
    """A Slurm job of several nodes is opened as a whole."""
    if job.host in host_names(place):
        return place._replace(pid=job.pid, hosts=(job.host,), slurm=None)
    if place.slurm is None:
        return place._replace(pid=job.pid)
    nodes = {each.host for each in jobs if each.slurm_job == job.slurm_job}
    return place._replace(pid=None if len(nodes) > 1 else job.pid, hosts=(), slurm=job.slurm_job)
