"""Times a twin that follows an action, against the job as it is."""

import math

from benchmarks.accuracy.public.following import Plan
from benchmarks.accuracy.public.measure import compare
from benchmarks.accuracy.public.programs import Programs, require_confirmation
from benchmarks.accuracy.public.run import Run
from benchmarks.accuracy.public.storage import Followed, Measurement
from trainmon.schema.report import Action

_LONGEST_TIMED_CYCLE = 8.0
"""In seconds at the job's rate. A longer one would outlast the turns of a usual measurement."""
_CYCLES_BETWEEN_PAUSES = 3
"""With fewer, a whole cycle may not fit between the warm-up and the twin's next pause."""


def follow(
    run: Run, programs: Programs, kind: str, action: Action, plan: Plan, fixed: Measurement
) -> Followed:
    """`fixed` is the measurement of the run's fixed twin."""
    if plan.twin.is_fixed:
        gain, how, measured = fixed.gain, "reused", fixed
    elif is_composed(plan, fixed.cycle_seconds / run.cycle):
        measured = _measure(run, programs, plan, plan.twin.cycle, left_out_every=plan.period)
        gain, how = with_pauses(measured.gain, plan.period / plan.twin.pause_every), "composed"
    else:
        measured = _measure(run, programs, plan, _whole_cycle(plan))
        gain, how = measured.gain, "timed"
    cores = measured.outside_cores
    return Followed(kind=kind, action=action, gain=round(gain, 3), how=how, outside_cores=cores)


def is_composed(plan: Plan, step_seconds: float) -> bool:
    """Whether the twin's pauses are too far apart to wait for."""
    if not plan.period or plan.period < _CYCLES_BETWEEN_PAUSES * plan.twin.cycle:
        return False
    return _whole_cycle(plan) * step_seconds > _LONGEST_TIMED_CYCLE


def with_pauses(gain_without: float, times: float) -> float:
    """The gain with one pause in `times` left, each as long as the job's own."""
    steps = 1 / gain_without
    return 1 / (steps + (1 - steps) / times)


def _whole_cycle(plan: Plan) -> int:
    return math.lcm(plan.twin.cycle, plan.period or 1)


def _measure(
    run: Run, programs: Programs, plan: Plan, cycle: int, left_out_every: int | None = None
) -> Measurement:
    with (
        programs.started(run, steps_only=True) as job,
        programs.following(run, plan.flags, plan.changes) as twin,
    ):
        twin.wait_until(lambda steps: len(steps) > plan.twin.warm_steps, "warm up")
        measured = compare(job, run.cycle, twin, cycle, left_out_every)
        if plan.changes:
            require_confirmation(twin)
        return measured
