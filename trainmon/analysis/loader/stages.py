"""What each stage of loading costs, and how much of that smaller images would save."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trainmon.analysis.stacks.profile import margin
from trainmon.schema.pipeline import DECODE, READ, PipelineReading, Size, Stage, StageCount
from trainmon.schema.tick import Tick

_FEWEST = 20  # Looks. With fewer, the stages' order is chance.
_MUCH_LARGER = 3  # In pixels. An ordinary resize before a crop leaves less than that.
_ROOM_TO_CROP = 2  # Times the model's side, so that random crops have something to choose from.


@dataclass(frozen=True)
class Stages:
    reading: PipelineReading
    ms_per_sample: float | None
    """Of all loading."""

    @property
    def costliest(self) -> StageCount:
        return self.reading.stages[0]

    @property
    def rows(self) -> list[Stage]:
        return [
            Stage(
                each.name, round(self.share(each), 3), self.ms(each), each.input_size, each.within
            )
            for each in self.reading.stages
        ]

    def share(self, *stages: StageCount) -> float:
        return _count(stages) / _count(self.reading.stages)

    def ms(self, stage: StageCount) -> float | None:
        return self.ms_per_sample and float(f"{self.ms_per_sample * self.share(stage):.3g}")

    def margin(self, share: float) -> float:
        return margin(share, _count(self.reading.stages))

    @property
    def from_files(self) -> list[StageCount]:
        return [each for each in self.reading.stages if each.name in (READ, DECODE)]

    @property
    def before_the_crop(self) -> list[StageCount]:
        """Stock transforms of a list that work on far more pixels than reach the model."""
        large = self.larger_than(self.reading.sample_size)
        return [each for each in large if each.within and not each.is_own]

    @property
    def size_to_store(self) -> Size | None:
        sizes = [each.input_size for each in self.reading.stages if each.input_size]
        if not (sizes and self.reading.sample_size):
            return None
        width, height = max(sizes, key=math.prod)
        scale = _ROOM_TO_CROP * max(self.reading.sample_size) / min(width, height)
        worthwhile = _MUCH_LARGER * scale**2 <= 1
        return (round(width * scale), round(height * scale)) if worthwhile else None

    def larger_than(self, size: Size | None) -> list[StageCount]:
        least = _MUCH_LARGER * math.prod(size) if size else math.inf
        return [e for e in self.reading.stages if e.input_size and math.prod(e.input_size) >= least]

    def saved_at(self, size: Size, stages: Iterable[StageCount]) -> float:
        """The share of loading, if these got images of this size. Their time goes by the pixel."""
        return sum(
            self.share(each) * (1 - math.prod(size) / math.prod(each.input_size))
            for each in stages
            if each.input_size
        )


def stages_of(ticks: Sequence[Tick], busy: float | None, rate: float | None) -> Stages | None:
    """`busy` processes load at an average moment, and make `rate` samples a second."""
    reading = next((tick.pipeline for tick in reversed(ticks) if tick.pipeline), None)
    if reading is None or _count(reading.stages) < _FEWEST:
        return None
    return Stages(reading, 1000 * busy / rate if busy and rate else None)


def _count(stages: Iterable[StageCount]) -> int:
    return sum(each.count for each in stages)
