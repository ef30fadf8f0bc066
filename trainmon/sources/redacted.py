"""Any source's ticks, without the job's source text."""

from collections.abc import Iterator

from trainmon.schema.redaction import without_source
from trainmon.schema.round import TickOrRound
from trainmon.sources.source import Source


class Redacted:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.name, self.take_native, self.stop = source.name, source.take_native, source.stop
        self.refresh = source.refresh

    def __iter__(self) -> Iterator[TickOrRound]:
        return map(without_source, self._source)
