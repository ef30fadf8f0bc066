"""One process spends its time moving tensors between its GPUs."""

from trainmon.analysis import patterns
from trainmon.analysis.gpu.card import Card, mean_of
from trainmon.analysis.gpu.topology import better_choice, link_rows
from trainmon.analysis.profile import hot_lines, only
from trainmon.analysis.summary import Summary
from trainmon.records.gpu_rows import describe_links
from trainmon.rules.gain import gain
from trainmon.rules.support import Claim, where
from trainmon.units import core_list, percent

_USUAL_ACTIVITY, _IDLE_POWER, _USUAL_POWER = 0.7, 0.2, 0.8
_ROUGHLY = 0.1


def judge(summary: Summary) -> Claim | None:
    trainer, gpu, threads = summary.trainer, summary.gpu, summary.side_threads
    if trainer is None or threads is None or gpu.card is None or len(gpu.active) < 2:
        return None
    # Batches are copied before the model is called, so a copy within it is between its parts.
    in_model = only(trainer.within("transfer"), patterns.MODULE_CALL.found_in)
    stacks = trainer.within("communication") | in_model
    share = sum(stacks.values()) + min(threads.exchanging, trainer.share("backward"))
    rows = link_rows(gpu, gpu.active)
    slow_links = any(row.route == "system" or row.peer_access is False for row in rows)
    working = _real_work(gpu.card, slow_links)
    spinning = working < (gpu.card.load or 0.0)
    # While the cards compute, an exchange is only where the wait for them lands.
    cost = min(share, 1 - working if spinning else gpu.idle or 0.0)
    if not cost:
        return None
    margin = max(trainer.margin(cost), _ROUGHLY * spinning)
    lines, links = hot_lines(stacks, trainer.code), describe_links(rows)
    loads = ", ".join(percent(card.load) for card in gpu.active)
    return Claim(
        kind="comm_bound",
        summary=f"Moving tensors between GPUs {_numbers(gpu.active)} takes {percent(cost)} of "
        "the time" + (f", most of it in {where(lines[0])}." if lines else "."),
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, workers_bound=True, gpu_bound=not spinning),
        location=lines[0].location if lines else None,
        evidence=[
            *([f"Their links: {links}."] if links else []),
            f"Their loads are {loads}"
            + (", but they do little work: waiting counts as load." if spinning else "."),
            "From outside an exchange and a wait look alike, so confidence is low.",
        ],
        advice=_advice(summary),
    )


def _real_work(card: Card, slow_links: bool) -> float:
    """A kernel that waits for a peer counts as load, but uses few SMs and little power."""
    load, limit = card.load or 0.0, card.latest.power_limit
    activity = mean_of(gpu.sm_activity for gpu in card.readings)
    power = mean_of(gpu.power for gpu in card.readings)
    if activity is not None:
        effort = activity / _USUAL_ACTIVITY
    elif power and limit:
        effort = max(0.0, power / limit - _IDLE_POWER) / (_USUAL_POWER - _IDLE_POWER)
    else:
        return load
    # Small models also take little effort. It must be very low, unless the links are suspect.
    return effort if effort < load * (0.6 if slow_links else 0.2) else load


def _numbers(cards: list[Card]) -> str:
    return core_list(card.latest.index for card in cards)


def _advice(summary: Summary) -> list[str]:
    gpu, advice = summary.gpu, []
    if better := better_choice(gpu):
        # CUDA's own numbering may differ from NVML's.
        chosen = ",".join(str(card.latest.index) for card in better)
        advice.append(
            f"Use GPUs {_numbers(better)}, which are joined better "
            f"({describe_links(link_rows(gpu, better))}): "
            f"CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={chosen}"
        )
    if not gpu.in_turns:
        advice.append("Use DistributedDataParallel, which does not copy the model in every step.")
    return [
        *advice,
        "Time a step on one GPU. If that is far faster, have ACS and the IOMMU checked.",
    ]
