"""Asks every probe, and joins their answers into a Tick for each of the job's trainers here."""

import os
import threading
import time
from typing import Any

from trainmon.probes.budget import CALM, Budget
from trainmon.probes.changes import Changes
from trainmon.probes.clock import now
from trainmon.probes.gpu.probe import Gpus
from trainmon.probes.guard import Guards
from trainmon.probes.host_reader import HostReader
from trainmon.probes.linux.ending import EndingProbe
from trainmon.probes.linux.host import read_host
from trainmon.probes.linux.neighbours import NeighbourProbe
from trainmon.probes.linux.target import Target
from trainmon.probes.linux.tree import Lineage
from trainmon.probes.ranks.finder import JobFinder
from trainmon.probes.ranks.grouping import FoundJob
from trainmon.probes.ranks.peers import PeerMeter
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.stacks.native import NativeProbe
from trainmon.probes.trainer import TrainerProbes
from trainmon.probes.training.setups import places_in
from trainmon.probes.waits.probe import WaitProbe
from trainmon.schema.round import Node, Round, TickOrRound
from trainmon.schema.samples import Stack
from trainmon.schema.tick import Exit, Missing, NativeDump, SourceLine, Tick

_LAST_CHUNK_PATIENCE = 2.0
"""py-spy may sleep twice before it writes, at random. A watching host waits only 3 s for a node."""
_Fields = dict[str, Any]


class Collector:
    """What belongs to the host is read once, however many ranks run on it."""

    def __init__(
        self, finder: JobFinder, budget: Budget, named: bool = True, host: HostReader | None = None
    ) -> None:
        self._finder, self._named = finder, named
        self._host, self._shares_the_host = host or HostReader(), host is not None
        self._job = finder.root.describe()
        self._stop = threading.Event()
        self._guards, self._budget, self._changes = Guards(), budget, Changes()
        self._has_had_trainers, self._single = False, True
        self._trainers: dict[Target, TrainerProbes] = {}
        self._neighbours, self._peers = NeighbourProbe(), PeerMeter()
        self._waits = WaitProbe(self._stop, budget)
        self._ending = EndingProbe(finder.root)
        self._native = NativeProbe()
        self._lineage = Lineage({})
        self._files_read: set[str] = set()
        self._follow(finder.job, at_first=True)

    def request_native(self) -> None:
        """Of the rank that the user named, or else of the first. From any thread."""
        targets = sorted(self._trainers.copy(), key=lambda each: each != self._finder.root)
        if targets:
            self._native.request(targets[0])

    def refresh(self) -> None:
        """The next tick will hold the very latest stacks. From any thread."""
        for each in self._trainers.copy().values():
            each.stacks.interrupt()

    def tick(self, last: bool = False, native: bool = False) -> TickOrRound:
        """The last tick, and the one that finds a trainer gone, include the unfinished runs.

        A `native` dump is taken after the readings, so that its pause distorts none of them.
        """
        self._guards.missing, cpu_before = [], time.process_time()
        self._look_for_trainers()
        moment, wall_time = now(), round(time.time(), 3)
        own_cpu_time = round(sum(os.times()[:4]), 2)
        readings = self._read_resources()
        # Checked after reading: by now a PID may belong to a stranger.
        gone = [each for each in self._trainers.values() if not each.target.alive()]
        for each in gone:
            exit = each.ending.exit(each.rank.number if each.rank else None)
            readings[each.target] = {"ended": True, "exit": exit}
        self._stop_sampling(list(self._trainers.values()) if last else gone)
        if native:
            self.request_native()
            self._native.finish()
        dumps = self._native.take()
        ticks = tuple(
            Tick(
                time=moment,
                wall_time=wall_time,
                job=each.job,
                own_cpu_time=own_cpu_time,
                rank=each.rank,
                **self._with_samples(each, readings[target], dumps.get(target)),
            )
            for target, each in self._trainers.items()
        )
        self._dismiss(gone)
        self._budget.book(cpu_after := time.process_time(), cpu_after - cpu_before)
        if self._changes.seen_in(ticks) and self._budget.alert():
            self.refresh()
        return ticks[0] if self._single else self._round(moment, wall_time, ticks)

    def close(self) -> None:
        self._stop.set()
        self._dismiss(list(self._trainers.values()))
        self._ending.close()
        self._host.forget(self)
        if not self._shares_the_host:
            self._host.close()
        self._guards.close()

    def _round(self, moment: float, wall_time: float, ticks: tuple[Tick, ...]) -> Round:
        self._ending.watch()
        ended = not (self._trainers or self._finder.may_go_on())
        exit = self._ending.exit() if ended else None
        nodes = (Node(self._job.host, ticks),)
        launchers = tuple(each.pid for each in self._finder.job.launchers)
        return Round(moment, wall_time, self._job, nodes, ended, exit, self._named, launchers)

    def _look_for_trainers(self) -> None:
        def look() -> tuple[Lineage, FoundJob | None]:
            lineage = self._host.lineage()
            return lineage, self._finder.look(self._host.readable(lineage))

        known = self._lineage, None
        self._lineage, job = self._guards.ask("the host's processes", "io", look, known)()
        if job:
            self._follow(job)

    def _follow(self, job: FoundJob, at_first: bool = False) -> None:
        # Bare ticks cannot follow rounds.
        self._single = self._single and job.trainers == {self._finder.root: None}
        # A process that was taken for the trainer may turn out to start the ranks, or to be one.
        unranked = [each for each in self._trainers.values() if each.rank is None]
        replaced = [e for e in unranked if e.target not in job.trainers and e.target.alive()]
        self._dismiss(unranked if job.ranked else replaced)
        for target, each in self._trainers.items():
            each.rank = job.trainers.get(target, each.rank)
        new = [t for t in job.trainers if t not in self._trainers and (at_first or t.alive())]
        self._budget.ranks = max(1, len(self._trainers) + len(new))
        if new:
            source = SourceReader(min(new, key=lambda each: each.started))
            probes = {t: TrainerProbes(t, job.trainers[t], source, self._budget) for t in new}
            for each in probes.values():
                each.progress.warm_up()
            self._budget.begin_anew(is_the_first=not self._has_had_trainers)
            self._has_had_trainers = True
            for each in probes.values():
                each.start_sampling()
            self._trainers |= probes

    def _stop_sampling(self, trainers: list[TrainerProbes]) -> None:
        for each in trainers:
            each.stop_sampling()
        deadline = now() + _LAST_CHUNK_PATIENCE
        for each in trainers:
            each.stacks.join(deadline)

    def _dismiss(self, trainers: list[TrainerProbes]) -> None:
        self._stop_sampling(trainers)
        for each in trainers:
            self._trainers.pop(each.target).guards.close()
            each.ending.close()
        for each in self._trainers.values() if trainers else ():
            each.source.pid = each.target.pid

    def _read_resources(self) -> dict[Target, _Fields]:
        ask, trainers = self._guards.ask, self._trainers
        host = ask("the host's counters", "io", read_host, None)
        ranks = [target.pid for target in trainers]
        asked = [
            each.ask_for_family(self._lineage.descendants(target.pid, without=ranks))
            for target, each in trainers.items()
        ]
        self._waits.follow(families := [answer() for answer in asked])
        processes = {pid: family.processes for pid, family in zip(ranks, families, strict=True)}
        everyone = [each for family in processes.values() for each in family]
        pids = {each.pid for each in everyone}
        gpus = ask("the GPUs", "gpu", lambda: self._host.gpus(self, pids), Gpus())
        neighbours = ask("neighbours", "limits", lambda: self._neighbours.read(everyone), ())
        seen, peers = self._waits.take(), self._peers.read(processes)
        owners = {each.pid: pid for pid, family in processes.items() for each in family}
        # A worker that has just ended is in no family.
        waits = {
            pid: tuple(w for w in seen if owners.get(w.pid, len(ranks) == 1 and pid) == pid)
            for pid in ranks
        }
        rest = {t: each.ask_for_the_rest(waits[t.pid]) for t, each in trainers.items()}
        cards, links, problems = gpus()
        shared = {"host": host(), "gpu_links": links, "neighbours": neighbours()}
        self._guards.missing += [Missing("gpu", problem) for problem in problems]
        return {
            target: {name: answer() for name, answer in own.items()}
            | {"processes": processes[target.pid], "waits": waits[target.pid]}
            | {"peers": peers.get(target.pid), "gpus": trainers[target].view_of(cards), **shared}
            for target, own in rest.items()
        }

    def _raised_at(self, exit: Exit) -> list[Stack]:
        """The frames whose text can still be had. Files are opened through the living job."""
        stacks = (each.stack for each in exit.tracebacks)
        return [tuple(f for f in stack if f.file in self._files_read) for stack in stacks]

    def _with_samples(self, each: TrainerProbes, read: _Fields, dump: NativeDump | None) -> _Fields:
        tracks, gil = each.stacks.take()
        stacks = [stack for track in tracks for stack in track.stacks]
        stacks += [holder.stack for profile in gil for holder in profile.holders]
        stacks += [thread.stack for thread in dump.stacks] if dump else []
        progress = each.progress.take()
        pipeline = each.pipeline.take(progress)
        setup = each.progress.setup
        stacks += [*each.pipeline.places, *places_in(setup)] if stacks else []
        if each.stacks.problem:
            each.guards.missing.append(Missing("stacks", each.stacks.problem))
        lines: tuple[SourceLine, ...] = ()
        calm = self._budget.stage is CALM
        # A tick parses few of the libraries' files, so those between two runs catch up.
        stacks = stacks or each.latest_stacks
        each.latest_stacks = [] if calm else stacks
        stacks = [*stacks, *self._raised_at(read["exit"])] if "exit" in read else stacks
        if stacks:
            lines = each.guards.ask(
                "source files", "stacks", lambda: each.source.describe(stacks, calm), ()
            )()
            self._files_read.update(line.file for line in lines)
        if stuck := each.source.stuck:
            each.guards.missing.append(Missing("stacks", f"Reading {stuck} does not answer."))
        return read | {
            "tracks": tracks,
            "gil": gil,
            "lines": lines,
            "edited_files": each.source.edited,
            "unreadable_files": each.source.unreadable,
            "source_gaps": each.source.gaps,
            "refusal": each.stacks.refusal,
            "progress": progress,
            "pipeline": pipeline,
            "setup": setup,
            "native": dump,
            "missing": () if "ended" in read else (*self._guards.missing, *each.guards.missing),
        }
