"""What to do about padding, precision and an unfused optimizer, in findings and opportunities."""

import re
from dataclasses import replace

from trainmon.analysis.model.summary import ModelSummary
from trainmon.analysis.summary import Summary
from trainmon.frameworks.dialect import Half
from trainmon.rules.actions import action_of, dialect_of
from trainmon.rules.gain import removing
from trainmon.rules.support import WORTH_ACTING
from trainmon.schema.model_reading import Padding
from trainmon.schema.report import Action, Speedup
from trainmon.units import percent

_FUSED_ON_A_CPU_SINCE = (2, 4)  # Earlier versions of torch raise an error.
FUSING_REMOVES = 0.6, 0.9  # Of the update. One pass over the tensors takes the place of eight.
GROUPING_REMOVES = 0.7, 1.0  # Of the padding. Rows of a batch are then alike, but not equal.
_TRIMMING_REMOVES = 0.85, 1.0  # Of the work on what is cut off. A layer's fixed costs remain.
_ALSO_TRIM = (
    "All batches have one width now, so also cut each to its longest row, "
    "if the model and the loss ignore the padding."
)
_LESS_RANDOM = "Batches are then less random, and their shapes vary."
_AMPERE_OR_LATER = re.compile(
    r"\b(G?[ABH]\d{2,3}G?|L\d{1,2}S?|RTX (A\d|PRO|[345]0[5-9]0)\w*|Ada)\b"
)
_VOLTA_OR_TURING = re.compile(r"\b(V100S?|T4|RTX 20[6-8]0|Quadro RTX|TITAN (V|RTX))\b")


def fusing(summary: Summary, model: ModelSummary, gain: Speedup | None) -> Action | None:
    """None unless this optimizer, on this device and in this torch, has a fused form to turn to."""
    reading, name = model.reading, model.reading.settings.optimizer
    unfused = reading.settings.optimizer_implementation in ("loop", "foreach")
    if not (reading.can_fuse and unfused and name) or {"sparse", "complex"} & {*reading.traits}:
        return None
    if not (reading.dtype or "").startswith(("float", "bfloat")):
        return None
    # SGD makes so few passes over its tensors that fusing them gains little.
    on_cpu = model.on_cpu and name != "SGD" and torch_version(summary) >= _FUSED_ON_A_CPU_SINCE
    if not (on_cpu or (model.on_cuda and name in ("Adam", "AdamW"))):
        return None
    change = dialect_of(summary).fuse(name, is_users=name in summary.setup.built_at)
    if change is None:
        return None
    change = replace(change, effect="numerics", price="Numerics: the last bits may differ.")
    return action_of(summary, change, gain)


def half_precision(summary: Summary, card: str | None) -> Action | None:
    """In bfloat16 if the card has it, and else in float16. None for a card without tensor cores."""
    if card is None or not (has_bfloat16(card) or _VOLTA_OR_TURING.search(card)):
        return None
    settings = summary.model.reading.settings if summary.model else None
    is_fused = settings is not None and settings.optimizer_implementation == "fused"
    dtype: Half = "bfloat16" if has_bfloat16(card) else "float16"
    change = dialect_of(summary).mixed_precision(dtype, is_fused)
    if change is None:
        return None
    price = "Numerics: check that the loss still falls."
    return action_of(summary, replace(change, effect="numerics", price=price))


def has_bfloat16(card: str) -> bool:
    return _AMPERE_OR_LATER.search(card) is not None


def gain_of_fusing(share: float, margin: float) -> Speedup:
    return removing(share, FUSING_REMOVES, margin)


def torch_version(summary: Summary) -> tuple[int, ...]:
    version = summary.runtime.torch_version if summary.runtime else None
    return tuple(int(each) for each in (version or "").split(".")[:2] if each.isdecimal())


def time_by_length(summary: Summary, model: ModelSummary, padding: Padding) -> float:
    """The share of the time that grows with a batch's padded length."""
    if model.on_cpu:
        passes = summary.trainer.share("forward", "backward") if summary.trainer else 0.0
    else:
        passes = summary.gpu.own_load or 0.0
    return passes * padding.computed


def unpadding(
    summary: Summary, model: ModelSummary, padding: Padding, scaling: float
) -> list[Action]:
    """The most promising first."""
    margin, dialect, actions = scaling * model.padding_margin, dialect_of(summary), []
    if padding.beyond_longest >= WORTH_ACTING and (change := dialect.trim_padding()):
        gain = removing(scaling * padding.beyond_longest, _TRIMMING_REMOVES, margin)
        change = replace(change, effect="numerics", price="Shapes then vary from batch to batch.")
        if padding.source != "mask":
            change = replace(change, condition="the model and the loss ignore the padding")
        actions.append(action_of(summary, change, gain))
    if padding.share - padding.beyond_longest >= WORTH_ACTING and (
        change := dialect.group_by_length()
    ):
        # Rows that are all padded to one length gain nothing from their order alone.
        alone = None if actions else removing(scaling * padding.share, GROUPING_REMOVES, margin)
        change = replace(change, effect="training", price=change.price or _LESS_RANDOM)
        tokens = model.reading.tokens
        if not actions and tokens and tokens.widths[0] == tokens.widths[1]:
            change = replace(change, also=" ".join(filter(None, [_ALSO_TRIM, change.also])))
        aim = f"{'Then compute' if actions else 'Compute'} on less padding"
        actions.append(action_of(summary, change, alone, aim=aim))
    return actions


def padding_evidence(model: ModelSummary, padding: Padding) -> list[str]:
    evidence = [f"By the {padding.source}, {percent(padding.share)} of the positions are padding."]
    if tokens := model.reading.tokens:
        least, most = tokens.widths
        span = str(most) if least == most else f"between {least} and {most}"
        evidence.append(f"Rows are padded to {span} positions.")
    if padding.beyond_longest >= WORTH_ACTING:
        evidence.append(f"{percent(padding.beyond_longest)} lie past their batch's longest row.")
    return evidence
