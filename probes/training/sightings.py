"""The latest sightings of loading, without those made while the job validated."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence

from trainmon.probes.training.construction import Construction
from trainmon.probes.training.stages import Sighting
from trainmon.schema.pace import Loader
from trainmon.schema.pipeline import PipelineReading, Size, StageCount
from trainmon.schema.progress import CounterReading, LoopCounter

_KEPT, _REPLACE_AN_OLD_LOOK = 1500, 150
_MOST_STAGES, _MOST_READINGS = 24, 256
_DEEPEST = 8  # Lists of transforms within lists. More would not fit a screen.
_Feed = tuple[Loader | None, int | None] | None
"""A loader's arguments and length. Wrappers add loops of their own over the same one."""


class Sightings:
    def __init__(self) -> None:
        self._seen: deque[tuple[int, _Feed, Sighting]] = deque(maxlen=_KEPT)
        """Each with its look, and the loader that the trainer's loop was then running over."""
        self._looped_over: deque[tuple[float, _Feed]] = deque(maxlen=_MOST_READINGS)
        self._trained_on: deque[_Feed] = deque(maxlen=_MOST_READINGS)

    def follow(self, readings: Iterable[CounterReading]) -> None:
        for reading in readings:
            loaders = [each for each in reading.counters if each.loader]
            self._looped_over.append((reading.time, _feed(loaders[-1]) if loaders else None))
            self._trained_on += {_feed(e) for e in loaders if e.learns} - set(self._trained_on)

    def add(self, time: float, look: int, sighting: Sighting) -> None:
        data = next((data for at, data in reversed(self._looped_over) if at <= time), None)
        self._seen.append((look, data, sighting))

    def of_training(self) -> list[Sighting]:
        wanted = {None, *self._trained_on}
        seen = [each for each in self._seen if each[1] in wanted or not self._trained_on]
        latest = [each for each in seen if each[0] == seen[-1][0]]
        return [each[2] for each in (latest if len(latest) >= _REPLACE_AN_OLD_LOOK else seen)]


def reading_of(seen: Sequence[Sighting], construction: Construction | None) -> PipelineReading:
    stages: dict[str, list[Sighting]] = defaultdict(list)
    for each in seen:
        stages[each.stage].append(each)
    built = construction.line_that_builds if construction else lambda name: None
    counts = (
        StageCount(
            name=name,
            count=len(group),
            input_size=_median(each.input_size for each in group),
            format=_only_one(each.format for each in group),
            within=_outermost(Counter(each.within for each in group).most_common(1)[0][0]),
            is_own=2 * sum(each.is_own for each in group) > len(group),
            built_at=built(name) if name[:1].isupper() else None,
        )
        for name, group in sorted(stages.items(), key=lambda item: -len(item[1]))[:_MOST_STAGES]
    )
    data_set = Counter(each.data_set for each in seen).most_common(1)[0][0]
    return PipelineReading(
        stages=tuple(counts),
        sample_size=_median(each.sample_size for each in seen),
        data_set=data_set,
        built_at=built(data_set) or built("DataLoader"),
        builds="data set" if built(data_set) else "loader",
        loader_built_at=built("DataLoader"),
        workers_flag=construction.workers_flag if construction else None,
    )


def _outermost(lists: tuple[str, ...]) -> tuple[str, ...]:
    return lists if len(lists) <= _DEEPEST else (*lists[: _DEEPEST - 1], "(nested deeper)")


def _feed(counter: LoopCounter) -> _Feed:
    return counter.loader, counter.length


def _only_one(formats: Iterable[str | None]) -> str | None:
    known = set(filter(None, formats))
    return known.pop() if len(known) == 1 else None


def _median(sizes: Iterable[Size | None]) -> Size | None:
    known = sorted(filter(None, sizes), key=lambda size: size[0] * size[1])
    return known[len(known) // 2] if known else None
