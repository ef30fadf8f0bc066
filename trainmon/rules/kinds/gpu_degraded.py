"""The job's GPU gives less than it should: it is slowed, badly linked, shared, or failing."""

import math

from trainmon.analysis.gpu.card import IDLE_NEIGHBOUR, Card
from trainmon.analysis.gpu.clocks import slowdown_of
from trainmon.analysis.gpu.errors import errors_of
from trainmon.analysis.summary import Summary
from trainmon.rules.gain import gain
from trainmon.rules.rule import Rule
from trainmon.rules.support import WORTH_ACTING, Claim, link_evidence, workers_set_the_pace
from trainmon.schema.gpu import ClockReason
from trainmon.units import percent, size

_LEAST_MARGIN = 0.03  # However steady the loads are, their overlap is an estimate.
_POWER = "Have the card's power supply and cables checked, and its cooling."
_SLOWED: dict[ClockReason, tuple[str, str]] = {
    "thermal": ("is too hot", "Have its fans and airflow checked, or move to another card."),
    "power_brake": ("is throttled by its power supply", _POWER),
    "hardware_slowdown": ("is slowed by its hardware", _POWER),
}
_MOVE = "Save a checkpoint if the job still can, move to another card, and tell the host's admin."


def judge(summary: Summary) -> Claim | None:
    claims = [_narrow_link(summary)]
    for card in summary.gpu.own:
        claims += [_errors(summary, card), _slowed(summary, card), _shared(summary, card)]
    return max(filter(None, claims), key=lambda claim: (claim.is_sure, claim.cost), default=None)


def judge_lost(summary: Summary) -> Claim | None:
    """It ends all progress, so the other rules have nothing to judge."""
    card = next((each for each in summary.gpu.own if each.latest.trouble == "lost"), None)
    if card is None:
        return None
    sentence = f"The driver has lost {card.name}, which the job was using."
    advice = "The job cannot go on. The card needs a reset or a reboot: tell the host's admin."
    return _failure(card, sentence, advice, cost=1.0)


def notes(summary: Summary) -> list[str]:
    return [
        f"{size(card.hidden_memory)} of {card.name} belongs to no process that the driver lists. "
        "A job in another container may share the card, so its load is not taken for this job's."
        for card in summary.gpu.own
        if card.hidden_memory
    ]


def _errors(summary: Summary, card: Card) -> Claim | None:
    errors = errors_of(card, summary.ticks[-1].ended)
    if not errors:
        return None
    own_fault = all(each.of_a_program for each in errors)
    advice = "Look for a CUDA error in the job's log." if own_fault else _MOVE
    sentence = f"The driver raised {errors[-1].description} on {card.name}."
    return _failure(card, sentence, advice, cost=0.0)


def _failure(card: Card, sentence: str, advice: str, cost: float) -> Claim:
    gpu = card.latest
    raised = ", ".join(each.description for each in gpu.errors or ())
    errors = [f"Since watching began: {raised}."] if raised else []
    return Claim(
        kind="gpu_degraded",
        summary=sentence,
        cost=cost,
        evidence=[*errors, f"The card is the {gpu.name} with UUID {gpu.uuid}."],
        advice=[advice, "`dmesg | grep Xid` shows the driver's message."],
        fails_in=math.inf,
    )


def _loss(
    summary: Summary, sentence: str, cost: float, margin: float, evidence: list[str], advice: str
) -> Claim:
    return Claim(
        kind="gpu_degraded",
        summary=sentence,
        cost=cost,
        margin=margin,
        speedup=gain(summary, cost, margin, workers_bound=True, gpu_bound=False),
        evidence=evidence,
        advice=[advice],
    )


def _slowed(summary: Summary, card: Card) -> Claim | None:
    slowdown, gpu = slowdown_of(card), card.latest
    if slowdown is None:
        return None
    state, advice = _SLOWED[slowdown.reason]
    heat = "" if gpu.temperature is None else f" at {gpu.temperature} °C"
    top = "" if gpu.clock_max is None else f" of {gpu.clock_max}"
    return _loss(
        summary,
        f"{card.name} {state}{heat}, and runs at {slowdown.clock:.0f}{top} MHz.",
        _on_the_critical_path(summary, slowdown.cost),
        slowdown.margin,
        [f"It is busy {percent(card.load)} of the time, and the driver reports the slowdown."],
        advice,
    )


def _shared(summary: Summary, card: Card) -> Claim | None:
    last = summary.living[-1]
    family = {*(each.pid for each in last.processes), *(last.peers.pids if last.peers else ())}
    loads = {p: card.load_of({p.pid}) or 0.0 for p in card.others if p.pid not in family}
    rivals = sorted((p for p in loads if loads[p] >= IDLE_NEIGHBOUR), key=lambda p: -loads[p])
    if not rivals or card.job_load is None:
        return None
    taken = sum(loads.values())
    # Contexts take turns. They delay the job only while both have work, which is sure of a
    # card that is never idle, and then by no more than a turn each.
    overlap = min(taken, card.job_load * len(rivals)) * (card.load or 0.0) ** 2
    return _loss(
        summary,
        f"Another job takes {percent(taken)} of {card.name}'s time, and leaves this one "
        f"{percent(card.job_load)}.",
        _on_the_critical_path(summary, overlap),
        max(card.load_margin, card.margin_of_part(min(1.0, taken)), _LEAST_MARGIN),
        [
            f"PID {each.pid} has {percent(loads[each])} of its time and {size(each.memory)}."
            for each in rivals[:3]
        ],
        _elsewhere(summary),
    )


def _elsewhere(summary: Summary) -> str:
    free = [card for card in summary.gpu.cards if card.latest.processes == ()]
    if not free:
        return "Give the job a card of its own."
    return f"Move to {free[0].name}, which is free: CUDA_VISIBLE_DEVICES={free[0].latest.uuid}"


def _narrow_link(summary: Summary) -> Claim | None:
    card, link, waiting = summary.gpu.card, summary.gpu_time.link, summary.gpu_time.waiting
    if not (card and link and link.narrowed and waiting):
        return None
    pcie = link.pcie
    return _loss(
        summary,
        f"{card.name}'s link runs at PCIe {pcie.generation} x{pcie.width} under load, not "
        f"{pcie.generation_max} x{pcie.width_max}, and copies take {percent(waiting.copying)} "
        "of the time.",
        _on_the_critical_path(summary, waiting.copying * link.narrowed),
        waiting.copying_margin * link.narrowed,
        link_evidence(summary),
        "Have the card's slot, riser and BIOS settings checked, or move to another card.",
    )


def _on_the_critical_path(summary: Summary, share: float) -> float:
    """A faster GPU would only wait longer for workers that it already waits for."""
    starved = workers_set_the_pace(summary) and (summary.gpu.idle or 0.0) >= WORTH_ACTING
    return 0.0 if starved else share


RULE = Rule(title="The GPU underperforms", judge=judge, judge_hang=judge_lost, notes=notes)
