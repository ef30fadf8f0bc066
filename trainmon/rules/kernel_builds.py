"""Compiling by a library's own kernels, which goes on where `torch.compile` is not used at all."""

from trainmon.analysis.hangs.spin import steps_done
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.frameworks.known import kernel_compilers, pytorch
from trainmon.frameworks.pattern import any_found

_FIRST_STEPS = 3  # They build the kernels of forward, backward and the update for the first time.
_LONGEST_START_UP = 600.0  # Seconds. In a younger job, a high count may be a resumed run's.


def builds_kernels(trainer: TrainerTime) -> bool:
    """For most of the time that it compiles. Inductor also calls Triton."""
    own = sum(
        share
        for stack, share in trainer.within("compile").items()
        if any_found(kernel_compilers.FRAMEWORK.phases["compile"], stack)
        and not any_found(pytorch.FRAMEWORK.phases["compile"], stack)
    )
    return own > trainer.share("compile") / 2


def builds_late(summary: Summary) -> bool:
    """Then one step can outlast any window. A counter alone may be that of a resumed run."""
    last, epoch = summary.living[-1], summary.pace.epoch
    if not (summary.trainer and last.trainer and builds_kernels(summary.trainer)):
        return False
    done = max((epoch and epoch.step) or 0, steps_done(summary.ticks, summary.trainer))
    return done > _FIRST_STEPS and last.time - last.trainer.started > _LONGEST_START_UP
