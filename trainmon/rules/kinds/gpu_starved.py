"""The job's GPU idles for a large share of the time. A symptom, of whatever the trainer does."""

from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.rule import Rule
from trainmon.rules.support import HALVED, Claim, line_shares, where
from trainmon.units import percent, size


def judge(summary: Summary) -> Claim | None:
    gpu, trainer = summary.gpu, summary.trainer
    card, idle = gpu.card, gpu.idle
    if card is None or idle is None:
        return None
    if trainer is None and not gpu.computing:
        return None  # Without stacks, a GPU that never ran anything may just be starting.
    sentence = f"{gpu.name} is idle {percent(idle)} of the time"
    evidence = [f"{summary.gpu_time.idle}."] if summary.gpu_time.idle else []
    if card.job_memory:
        evidence.append(f"The job holds {size(card.job_memory)} on the {card.latest.name}.")
    lines = []
    if trainer:
        lines = trainer.hot(*(phase for phase in trainer.phases if phase != "sync"))
        evidence += line_shares(lines, "the trainer's time")
    if lines:
        sentence += f"; the trainer spends {percent(lines[0].share)} in {where(lines[0])}"
    loading = summary.loader.loading
    if loading and loading.hot and loading.trainer_share >= idle / 2:
        lines = loading.hot
    return Claim(
        kind="gpu_starved",
        summary=f"{sentence}.",
        cost=idle,
        margin=gpu.margin,
        removable=HALVED,
        speedup=gain(summary, idle, gpu.margin),
        location=lines[0].location if lines else None,
        evidence=evidence,
        advice=[
            f"Shorten {each.location}, or let it run while the GPU has work queued."
            for each in lines[:1]
        ],
    )


RULE = Rule(title="GPU starved", judge=judge, is_symptom=True)
