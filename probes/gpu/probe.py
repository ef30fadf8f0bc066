"""Reads all cards at once, each on a thread of its own, so that one that hangs delays no other."""

import threading
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import pynvml

from trainmon.probes.clock import now
from trainmon.probes.gpu import nvml
from trainmon.probes.gpu.reader import GpuReader
from trainmon.probes.gpu.topology import links_between
from trainmon.probes.guard import Guarded, Unavailable
from trainmon.schema.gpu import Gpu, GpuLink

_DEADLINE = 0.5


class Gpus(NamedTuple):
    gpus: tuple[Gpu, ...] = ()
    links: tuple[GpuLink, ...] = ()
    problems: tuple[str, ...] = ()


class GpuProbe:
    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._cards: list[_Card] | None = None
        self._failure = "The NVIDIA driver shows no GPU that we may read."
        self._topology: Guarded[tuple[GpuLink, ...]] = Guarded("the GPUs' links")
        self._links: tuple[GpuLink, ...] | None = None

    def read(self, *jobs: Collection[int]) -> Gpus:
        """The cards that may be those of a job, which is given by its PIDs, are read closely."""
        cards, deadline = self._open(), now() + _DEADLINE
        readers = [reader for card in cards for reader in card.readers]
        watched = list({r: None for pids in jobs for r in _may_be_the_jobs(readers, pids)})
        for card in cards:
            card.ask(watched)
        answers = [card.answer(deadline) for card in cards]
        return Gpus(
            tuple(gpu for answer in answers for gpu in answer.gpus),
            self._links_of(readers, deadline) if len(watched) > 1 else (),
            tuple(problem for answer in answers for problem in answer.problems),
        )

    def forget_errors(self) -> None:
        for card in self._cards or ():
            for reader in card.readers:
                reader.xids.forget()

    def close(self) -> None:
        self._topology.close()
        for card in self._cards or ():
            card.guard.close()

    def _open(self) -> "list[_Card]":
        if self._cards is None:
            self._cards = []
            try:
                self._cards = [_Card(index, self._stop) for index in range(nvml.start())]
            except Unavailable as failure:
                self._failure = str(failure)
        if not self._cards:
            raise Unavailable(self._failure)
        return self._cards

    def _links_of(self, readers: list[GpuReader], deadline: float) -> tuple[GpuLink, ...]:
        if self._links is None:
            whole = {r.identity.uuid: r.card for r in readers if r.identity.instance is None}
            self._topology.ask(lambda: tuple(links_between(whole)))
            try:
                self._links = self._topology.answer(deadline)
            except Unavailable:
                return ()
        return self._links


def _may_be_the_jobs(readers: list[GpuReader], pids: Collection[int]) -> list[GpuReader]:
    listing = [r for r in readers if any(each.pid in pids for each in r.processes or ())]
    return listing or [
        reader
        for reader in readers
        if reader.processes is None or not all(each.visible for each in reader.processes)
    ]


class _Card:
    def __init__(self, index: int, stop: threading.Event) -> None:
        self._index, self._stop = index, stop
        self.readers: list[GpuReader] = []
        self.guard: Guarded[tuple[Gpu, ...]] = Guarded(f"GPU {index}")

    def ask(self, watched: list[GpuReader]) -> None:
        self.guard.ask(partial(self._read, watched))

    def answer(self, deadline: float) -> Gpus:
        try:
            gpus = self.guard.answer(deadline)
        except Unavailable as problem:
            return Gpus(tuple(each.unread("hung") for each in self.readers), (), (str(problem),))
        return Gpus(gpus, (), (self._lost,) if any(gpu.trouble for gpu in gpus) else ())

    @property
    def _lost(self) -> str:
        return f"The driver has lost GPU {self._index}."

    def _read(self, watched: list[GpuReader]) -> tuple[Gpu, ...]:
        try:
            self.readers = self.readers or self._open()
        except nvml.Lost as error:
            raise Unavailable(self._lost) from error
        return tuple(reader.read(reader in watched) for reader in self.readers)

    def _open(self) -> list[GpuReader]:
        handle = nvml.call("DeviceGetHandleByIndex", self._index)
        if handle is None:
            raise Unavailable(f"The driver refuses to open GPU {self._index}.")
        card = nvml.Device(handle)
        return [GpuReader(self._index, card, own, self._stop) for own in _instances(card) or [card]]


def _instances(card: nvml.Device) -> list[nvml.Device]:
    mode, _pending = card.get("MigMode") or (None, None)
    if mode != pynvml.NVML_DEVICE_MIG_ENABLE:
        return []
    slots = range(card.get("MaxMigDeviceCount") or 0)
    return [nvml.Device(found) for n in slots if (found := card.get("MigDeviceHandleByIndex", n))]
