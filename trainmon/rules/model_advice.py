"""What to do about padding and an unfused optimizer, be they findings or only opportunities."""

from trainmon.analysis.model.summary import ModelSummary
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import removing
from trainmon.rules.support import WORTH_ACTING
from trainmon.schema.model_reading import Padding
from trainmon.schema.report import Action, Speedup
from trainmon.units import percent

_FUSED_ON_A_CPU_SINCE = (2, 4)  # Earlier versions of torch raise an error.
FUSING_REMOVES = (
    0.6,
    0.9,
)  # Of the update. One pass over the tensors takes the place of about eight.
GROUPING_REMOVES = 0.7, 1.0  # Of the padding. Rows of a batch are then alike, but not equal.
_TRIMMING_REMOVES = 0.85, 1.0  # Of the work on what is cut off. A layer's fixed costs remain.


def fusing(summary: Summary, model: ModelSummary, gain: Speedup | None) -> Action | None:
    """None unless this optimizer, on this device and in this torch, has a fused form to turn to."""
    reading, name = model.reading, model.reading.settings.optimizer
    unfused = reading.settings.optimizer_implementation in ("loop", "foreach")
    if not (reading.can_fuse and unfused) or "sparse" in reading.traits:
        return None
    if not (reading.dtype or "").startswith(("float", "bfloat")):
        return None
    # SGD makes so few passes over its tensors that fusing them gains little.
    on_cpu = model.on_cpu and name != "SGD" and torch_version(summary) >= _FUSED_ON_A_CPU_SINCE
    if not (on_cpu or (model.on_cuda and name in ("Adam", "AdamW"))):
        return None
    if name == "AdamW" and reading.options.get("optim") == "adamw_torch":
        return Action('Set optim="adamw_torch_fused".', "optim", "adamw_torch_fused", gain)
    return Action(f"Pass fused=True to {name}, in place of any foreach.", "fused", True, gain)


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


def unpadding(model: ModelSummary, padding: Padding, scaling: float) -> list[Action]:
    """The most promising first."""
    margin, actions = scaling * model.padding_margin, []
    if padding.beyond_longest >= WORTH_ACTING:
        gain = removing(scaling * padding.beyond_longest, _TRIMMING_REMOVES, margin)
        text = "Pad each batch only to its longest row, and not to a fixed length"
        if model.reading.options:
            text += ': tokenize without padding, and let the collator pad with padding="longest".'
            actions.append(Action(text, "padding", "longest", gain))
        else:
            actions.append(Action(f"{text}.", speedup=gain))
    if padding.share - padding.beyond_longest >= WORTH_ACTING:
        # Rows that are all padded to one length gain nothing from their order alone.
        alone = None if actions else removing(scaling * padding.share, GROUPING_REMOVES, margin)
        actions.append(_grouping(model, "Then batch" if actions else "Batch", alone))
    return actions


def _grouping(model: ModelSummary, verb: str, gain: Speedup | None) -> Action:
    options, text = model.reading.options, f"{verb} rows of similar length together"
    strategy, grouped = options.get("train_sampling_strategy"), options.get("group_by_length")
    if strategy in ("random", "sequential"):
        setting, value = "train_sampling_strategy", "group_by_length"
        return Action(f'{text}: set {setting}="{value}".', setting, value, gain)
    if grouped is False and strategy is None:
        return Action(f"{text}: set group_by_length=True.", "group_by_length", True, gain)
    if strategy or grouped:
        return Action("Batches are grouped by length already, so pack several rows into one.")
    text += ": give the loader a batch_sampler that sorts by length and shuffles the batches."
    return Action(text, "batch_sampler", None, gain)


def padding_evidence(model: ModelSummary, padding: Padding) -> list[str]:
    evidence = [f"By the {padding.source}, {percent(padding.share)} of the positions are padding."]
    if tokens := model.reading.tokens:
        least, most = tokens.widths
        span = str(most) if least == most else f"between {least} and {most}"
        evidence.append(f"Rows are padded to {span} positions.")
    if padding.beyond_longest >= WORTH_ACTING:
        evidence.append(f"{percent(padding.beyond_longest)} lie past their batch's longest row.")
    return evidence
