"""Whether a job that follows an action does what was promised, and nothing else."""

from itertools import pairwise

from benchmarks.advice.advising import TIMES
from benchmarks.advice.case import Check, Failed, Outcome
from trainmon.schema.report import Action


def harmless(action: Action, before: Outcome, after: Outcome) -> None:
    """Holds for every action."""
    if action.effect != "training" and _epochs(before) != _epochs(after):
        raise Failed(f"epochs hold other samples: {_epochs(after)}")


def shows(**facts: object) -> Check:
    """The job reports these, and did not before."""

    def check(_action: Action, before: Outcome, after: Outcome) -> None:
        found = {name: after.facts[name] for name in facts}
        if found != facts:
            raise Failed(f"ignored: {found}")
        if facts.items() <= before.facts.items():
            raise Failed("it was set already")

    return check


def has_its_workers(action: Action, before: Outcome, after: Outcome) -> None:
    shows(num_workers=action.value)(action, before, after)


def computes_less(_action: Action, before: Outcome, after: Outcome) -> None:
    if after.facts["positions"] >= before.facts["positions"]:
        raise Failed("ignored: it pads as much")


def rarer(pause: str) -> Check:
    """It comes as rarely as promised. Only an action with a price may move another pause."""

    def check(action: Action, before: Outcome, after: Outcome) -> None:
        periods = _period(before, pause), _period(after, pause)
        if periods[1] != TIMES * periods[0]:
            raise Failed(f"it came every {periods[0]:g} steps, and now at {after.pauses[pause]}")
        for other in before.pauses.keys() - {pause}:
            if before.pauses[other] != after.pauses.get(other) and not action.price:
                raise Failed(f"it also moves {other}, to {after.pauses.get(other)}")

    return check


def _period(outcome: Outcome, pause: str) -> float:
    """Frameworks add one at the end of the run, and resuming may repeat one at its start."""
    gaps = [later - earlier for earlier, later in pairwise(outcome.pauses.get(pause, []))]
    if not gaps:
        raise Failed(f"{pause} came only at {outcome.pauses.get(pause)}")
    usual = gaps[1:-1] or [max(gaps)]
    return sum(usual) / len(usual)


def _epochs(outcome: Outcome) -> dict[str, list[int]]:
    return {epoch: sorted(samples) for epoch, samples in outcome.samples.items()}
