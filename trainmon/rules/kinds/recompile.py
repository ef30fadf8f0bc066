"""The compiler keeps running although training has begun."""

from itertools import pairwise

from trainmon.analysis.ledger.accounts import Account
from trainmon.analysis.ledger.entries import Entry
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.kernel_builds import builds_kernels, builds_late
from trainmon.rules.recurring import pause_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim

_STEPS_BETWEEN = 2  # A first compilation comes in pieces: each graph, backward, the optimizer.
_FOR_GRAPHS = (
    "Run with TORCH_LOGS=recompiles to see which guard fails.",
    "For changing shapes, pass dynamic=True, or pad them under a mask. Pass a changing Python "
    "number as a tensor.",
)
_FOR_KERNELS = (
    "Keep what the kernel is specialised on the same from step to step: pad under a mask, "
    "and pass a length as an int, not as a tensor.",
    "For Triton, TRITON_PRINT_AUTOTUNING=1 shows which kernel is tuned, and for which key.",
)


def judge(summary: Summary) -> Claim | None:
    entry = summary.ledger.entries.get(Account("recompile"))
    trainer, steps = summary.trainer, summary.pace.seen
    if entry is None or trainer is None:
        return None
    kernels = builds_kernels(trainer)
    # A first backward pass builds one kernel after another.
    fewest = _STEPS_BETWEEN if kernels else 1
    among_steps = steps >= fewest and _after_steps(entry, trainer, steps)
    if not (among_steps or (len(entry.episodes) > 1 and builds_late(summary))):
        return None
    return pause_claim(
        summary,
        "recompile",
        entry,
        subject="Compiling or tuning kernels again" if kernels else "Compiling again",
        advice=_FOR_KERNELS if kernels else _FOR_GRAPHS,
        uses_gpu=kernels,
    )


def _after_steps(entry: Entry, trainer: TrainerTime, steps: float) -> bool:
    """Steps between compilations may be too brief to sample, but a counter still shows them."""
    timeline = trainer.timeline
    if entry.recurs and entry.episodes[0].end < timeline[0].start:
        return len(entry.episodes) > _STEPS_BETWEEN + 1 and (entry.period or 0) > 0
    telling = (s.phase for s in timeline if s.phase in ("backward", "optimizer", "compile"))
    resumed = sum(before != "compile" and after == "compile" for before, after in pairwise(telling))
    start, third = timeline[0].start, (timeline[-1].end - timeline[0].start) / 3
    compiling = [sample for sample in timeline if sample.phase == "compile"]
    throughout = all(
        any(s.end > start + n * third and s.start < start + (n + 1) * third for s in compiling)
        for n in range(3)
    )
    return resumed > _STEPS_BETWEEN or (throughout and steps > _STEPS_BETWEEN)


RULE = Rule(
    title="Repeated compilation",
    judge=judge,
    rows=None,
    phases=("compile",),
    pause="compiling",
    needs_steps=False,
)
