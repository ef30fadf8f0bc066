"""What to say of a job that works, but has taken no step yet."""

from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.support import time_goes
from trainmon.units import number, place, size, timespan

_ON_ONE_CORE = 1.2  # Cores: one thread, and its helpers.
_IDLE_CORE = 0.7  # A host's daemons leave as much of a core that nobody uses.


def starting(summary: Summary, trainer: TrainerTime, importing: bool) -> str:
    doing = " It is importing modules." if importing else time_goes(trainer) + _how_far(summary)
    if trainer.share("compile") > 0.5:
        doing = " It is compiling the model."
    card, holding = summary.gpu.card, ""
    if card and card.job_memory and not summary.gpu.computing:
        holding = f" It holds {size(card.job_memory)} on {card.name}, which is idle."
    return f"The job is working, but no step was seen yet.{doing}{holding}"


def _how_far(summary: Summary) -> str:
    loop, cpu = summary.pace.preparing, summary.host.cpu
    if loop is None:
        return ""
    at = place(loop.file, loop.line)
    if loop.skips:
        return (
            f" The training loop at {at} goes through {number(loop.rate)} batches a second without "
            f"running the model, as on resuming, and is at {loop.done}. To shorten that, skip in "
            "the sampler or restore the loader's state, so that those batches are never loaded."
        )
    text = f" The loop at {at} is at {loop.done}, with {number(loop.rate)} iterations a second."
    if loop.length:
        left = timespan(max(0, loop.length - loop.done) / loop.rate)
        text = f" The loop at {at} is at {loop.done} of {loop.length}, with about {left} left."
    could_spread = cpu is not None and cpu.used < _ON_ONE_CORE and cpu.idle > _IDLE_CORE
    spread = ", or spread it over the idle cores" * could_spread
    return f"{text} To shorten that, save its result and load it next time{spread}."
