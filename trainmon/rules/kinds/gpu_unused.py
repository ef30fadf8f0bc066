"""The model computes on the CPU although a GPU is there."""

from trainmon.analysis.gpu.matching import NO_LOAD
from trainmon.analysis.stacks.patterns import MODEL_PHASES
from trainmon.analysis.summary import Summary
from trainmon.rules.actions import edit
from trainmon.rules.rule import Rule
from trainmon.rules.support import Claim, cores, line_shares, where
from trainmon.schema.report import Action
from trainmon.units import percent, size

_REAL_COMPUTE = 0.2  # Of the time. Python that drives a device releases the GIL for less.


def judge(summary: Summary) -> Claim | None:
    trainer, gpu, cpu = summary.trainer, summary.gpu, summary.host.cpu
    if trainer is None or cpu is None or gpu.computing or gpu.hidden:
        return None
    device = summary.model.reading.device if summary.model else None
    if device not in ("cpu", None):
        return None
    idle = (c for c in gpu.cards if c.latest.allowed and c.load is not None and c.load <= NO_LOAD)
    card = gpu.card or min(idle, key=lambda each: len(each.latest.processes or ()), default=None)
    in_model, interpreted = trainer.share(*MODEL_PHASES), trainer.gil_share(*MODEL_PHASES)
    # Python loops leave a GPU idle too. Only native work shows that the tensors are on the CPU.
    if card is None or interpreted is None or in_model - interpreted < _REAL_COMPUTE:
        return None
    if cpu.trainer_running + (cpu.trainer_queued or 0.0) < in_model / 2:
        return None
    lines = trainer.hot("forward") or trainer.hot(*MODEL_PHASES)
    name = card.name
    held = f", though the job holds {size(card.job_memory)} of it" if card.job_memory else ""
    text = 'Move the model and each batch to the GPU, with .to("cuda").'
    advice: list[str | Action] = [edit(text, effect="numerics", price="The last bits will differ.")]
    if not card.own:
        advice.append("If torch.cuda.is_available() is False there, install a CUDA build of torch.")
    return Claim(
        kind="gpu_unused",
        summary=f"The model computes on the CPU {percent(in_model)} of the time while {name} does "
        f"nothing{held}." + (f" Its hottest line is {where(lines[0])}." if lines else ""),
        cost=in_model,
        margin=trainer.margin(in_model),
        location=lines[0].location if lines else None,
        evidence=[
            *["The model's parameters are on the CPU."] * (device == "cpu"),
            f"{name} ({card.latest.name}) shows {percent(card.load)} load.",
            f"The job uses {cores(cpu.used)}, and its model runs native code "
            f"{percent(in_model - interpreted)} of the time.",
            *line_shares(trainer.hot(*MODEL_PHASES), "the trainer's time"),
        ],
        advice=advice,
        taken_from=("gpu_starved",),
    )


RULE = Rule(title="GPU not used", judge=judge)
