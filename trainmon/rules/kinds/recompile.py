"""The compiler keeps running although training has begun."""

from trainmon.analysis.pauses.stalls import Stall
from trainmon.analysis.stacks.trainer import TrainerTime
from trainmon.analysis.summary import Summary
from trainmon.rules.recurring import stall_claim
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim

_STEPS_BETWEEN = 2
"""A first compilation comes in pieces: each graph, the backward pass, perhaps the optimizer."""


def judge(summary: Summary) -> Claim | None:
    stall, trainer = summary.stalls.get("recompile"), summary.trainer
    if stall is None or trainer is None or not _after_steps(stall, trainer, summary.pace.seen):
        return None
    return stall_claim(
        summary,
        "recompile",
        stall,
        subject="Compiling again",
        advice=[
            "Run with TORCH_LOGS=recompiles to see which guard fails.",
            "For changing shapes, pad or bucket them, or pass dynamic=True. Pass a changing "
            "Python number as a tensor.",
        ],
    )


def _after_steps(stall: Stall, trainer: TrainerTime, steps: float) -> bool:
    """Steps between compilations may be too brief to sample, but a counter still shows them."""
    timeline = trainer.timeline
    if stall.recurs and stall.episodes[0].end < timeline[0].start:
        return len(stall.episodes) > _STEPS_BETWEEN + 1 and (stall.period or 0) > 0
    resumed, stepped = 0, False
    for sample in timeline:
        resumed += stepped and sample.phase == "compile"
        stepped = sample.phase in ("backward", "optimizer") or (
            stepped and sample.phase != "compile"
        )
    start, third = timeline[0].start, (timeline[-1].end - timeline[0].start) / 3
    compiling = [sample for sample in timeline if sample.phase == "compile"]
    throughout = all(
        any(s.end > start + n * third and s.start < start + (n + 1) * third for s in compiling)
        for n in range(3)
    )
    return resumed > _STEPS_BETWEEN or (throughout and steps > _STEPS_BETWEEN)


RULE = Rule(title="Repeated compilation", judge=judge, phases=("compile",), pause="compiling")
