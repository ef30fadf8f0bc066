"""Which of the errors on a card concern the job."""

from trainmon.analysis.gpu.card import Card
from trainmon.analysis.gpu.matching import NO_LOAD
from trainmon.schema.gpu import GpuError

_READINGS_TO_RESUME = 2  # One reading without load may lie between two steps.


def errors_of(card: Card, job_ended: bool) -> list[GpuError]:
    errors = card.latest.errors or ()
    return [each for each in errors if not each.of_a_program or _is_own(each, card, job_ended)]


def _is_own(error: GpuError, card: Card, job_ended: bool) -> bool:
    """A program's error ends its context, so a job whose kernels go on did not cause it."""
    first = next(n for n, gpu in enumerate(card.readings) if error in (gpu.errors or ()))
    before = Card(card.times[:first], card.readings[:first], card.own, card.pids)
    if not first or before.shared or card.shared:
        return False
    after = card.readings[first + 1 :]
    stopped = all(load <= NO_LOAD for gpu in after for load in gpu.loads)
    return stopped and (job_ended or len(after) >= _READINGS_TO_RESUME)
