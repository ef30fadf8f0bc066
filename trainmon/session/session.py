"""One job being watched, with all that takes its ticks and reports."""

from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from trainmon.errors import UserError
from trainmon.recording.sink import FileSink, create
from trainmon.recording.stores import MemoryStore
from trainmon.recording.writer import Writer
from trainmon.schema.report import Report
from trainmon.schema.round import Round, TickOrRound, ticks_in
from trainmon.session.hook import Hook
from trainmon.session.monitor import Monitor
from trainmon.session.outages import requeue_note
from trainmon.sources.source import Source


def file_sink(path: Path | None) -> FileSink:
    return FileSink(create(path), str(path or "standard output"))


class Session:
    def __init__(
        self,
        source: Source,
        code_root: str | None,
        sink: FileSink | None = None,
        hook: Hook | None = None,
        *,
        every_tick: bool,
        memory: MemoryStore | None = None,
    ) -> None:
        self.source, self.sink = source, sink
        writer = Writer(sink, code_root) if sink else None
        if memory and writer:
            writer.also_to(memory, flush_after=0.0)
        elif memory:
            writer = Writer(memory, code_root, flush_after=0.0)
        self.monitor: Monitor = Monitor([writer] if writer else [], code_root, every_tick)
        self.last: TickOrRound | None = None
        self.first_step: float | None = None
        self._hook = hook
        self._refusal: str | None = None

    @property
    def problems(self) -> list[str]:
        parts = self.sink, self._hook, self.monitor
        return [each.problem for each in parts if each and each.problem]

    def reports(self) -> Iterator[Report]:
        return (replace(r, notes=self.problems + r.notes) for r in self._each_tick() if r)

    def record(self, say: Callable[[str], None]) -> None:
        """Without a screen. Each new problem is told once, and so is a lack of stacks."""
        told: list[str] = []
        for _ in self._each_tick():
            problems = self.problems + ([self._refusal] if self._refusal else [])
            nodes = self.monitor.latest.nodes if self.monitor.latest else []
            problems += [f"{node.name}: {node.problem}" for node in nodes if node.problem]
            if isinstance(self.last, Round) and self.last.slurm:
                problems += map(requeue_note, self.last.slurm.requeues)
            for problem in problems:
                if problem not in told:
                    say(f"trainmon: {problem}")
            told = problems

    def _each_tick(self) -> Iterator[Report | None]:
        try:
            for tick in self.source:
                self.last, report = tick, self.monitor.add(tick)
                self._refusal = next((t.refusal for t in ticks_in(tick) if t.refusal), None)
                if report and report.steps and self.first_step is None:
                    self.first_step = tick.time
                if report and self._hook:
                    self._hook.see(report, tick.time)
                yield report
                if self.sink and self.sink.reader_gone:
                    self.source.stop()
        finally:
            self.monitor.finish()

    def close(self) -> None:
        """Raises UserError if the recording is incomplete."""
        incomplete = self.sink and self.sink.close()
        if self._hook:
            self._hook.finish()
        if incomplete:
            raise UserError(incomplete)
