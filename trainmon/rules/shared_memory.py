"""/dev/shm, through which workers pass their batches, is nearly full or is filling."""

import math
import re
from dataclasses import replace
from statistics import median_high
from typing import NamedTuple

from trainmon.analysis.host.memory import Pool
from trainmon.analysis.summary import Summary
from trainmon.frameworks.dialect import Change
from trainmon.rules.actions import action_of, dialect_of, edit
from trainmon.rules.foresight import TRUSTED, fails_in, leaks, outlives_the_run, reaches, within
from trainmon.rules.support import Claim
from trainmon.schema.model import BatchTensor
from trainmon.schema.report import Action
from trainmon.units import counted, percent, size, speed, timespan

_NEARLY_FULL = 0.9  # A few batches more would fill the rest.
_LARGER = 0.25  # Batches vary by that much with padding, or with validation's larger images.
_HELD = 2  # By the trainer: it lets go of one batch only once it has the next.
_USUAL_PREFETCH = 2  # torch's default.
_AMPLE = 8  # Times the present need. Unused room in a tmpfs takes no memory.
_STALE = "See what else is in /dev/shm. Delete only what no running program uses."
_KEPT = "Where the loop keeps a batch or a part of one, keep a .clone(), which is not in /dev/shm."


class _InFlight(NamedTuple):
    batches: int
    bytes_each: float
    peak: float
    """Of all that is in /dev/shm, at the moment when the trainer holds two."""


def judge(summary: Summary) -> Claim | None:
    pool = next((each for each in summary.host.pools if each.name == "shm"), None)
    if pool is None or not summary.loader.workers.group:
        return None
    return _growing(summary, pool) or _tight(summary, pool)


def _growing(summary: Summary, pool: Pool) -> Claim | None:
    is_own = leaks(summary, pool)
    pool = pool if is_own else replace(pool, growth=pool.filling)
    if not (pool.growth and (is_own or within(pool, TRUSTED))):
        return None
    if outlives_the_run(summary, pool.time_left):
        return None
    return Claim(
        kind="resource_limit",
        summary=f"/dev/shm fills by {speed(pool.growth.rate)}. If that goes on, it is full in "
        f"{timespan(pool.time_left)}, and the workers fail.",
        evidence=[_level(pool), f"It has risen steadily for {timespan(pool.growth.seconds)}."],
        advice=[edit(_KEPT if is_own else _STALE), _enlarge(summary, pool)],
        fails_in=fails_in(pool),
    )


def _tight(summary: Summary, pool: Pool) -> Claim | None:
    flight = _in_flight(summary)
    own = flight.batches * flight.bytes_each if flight else 0.0
    is_mostly_batches = flight is not None and own >= flight.peak / 2
    if flight and is_mostly_batches and reaches(summary, flight.peak + _LARGER * own, pool.size):
        spare = (pool.size - flight.peak) / own
        which = f"Batches {percent(spare)} larger" if spare >= 0.01 else "One batch more"
        sentence = (
            f"/dev/shm holds only {size(pool.size)}, and the batches in flight take up to "
            f"{size(min(own, pool.size))}. {which} would not fit, and the workers would fail."
        )
        detail = [f"Up to {flight.batches} batches of {size(flight.bytes_each)} lie there at once."]
        advice = [_enlarge(summary, pool), *_prefetch_less(summary)]
    elif reaches(summary, pool.full, _NEARLY_FULL):
        sentence = f"{percent(pool.full)} of /dev/shm is in use. Workers fail once it is full."
        detail = [f"The batches of {counted(len(summary.living[-1].workers), 'worker')} lie there."]
        advice = [_enlarge(summary, pool), edit(_STALE), *_prefetch_less(summary)]
    else:
        return None
    return Claim(
        kind="resource_limit",
        summary=sentence,
        evidence=[_level(pool), *detail],
        advice=advice,
        fails_in=math.inf,
    )


def _in_flight(summary: Summary) -> _InFlight | None:
    """A batch is no larger than the model's inputs, nor than its part of what is in use."""
    loader, model = summary.pace.loader, summary.model
    levels = [each.used["shm"] for each in summary.host.memory if "shm" in each.used]
    if not (loader and loader.num_workers and model and levels):
        return None
    batches = loader.num_workers * (loader.prefetch_factor or _USUAL_PREFETCH) + _HELD
    usual = median_high(levels)
    each = min(sum(map(_bytes, model.reading.inputs)), usual / (batches - 1))
    return _InFlight(batches, each, usual + each) if each else None


def _bytes(tensor: BatchTensor) -> int:
    bits = re.search(r"[0-9]+", tensor.dtype or "")
    return math.prod(tensor.shape) * (int(bits[0]) // 8 if bits else 1)


def _level(pool: Pool) -> str:
    return f"{size(pool.used)} of {size(pool.size)} is in use."


def _enlarge(summary: Summary, pool: Pool) -> Action:
    scheduler = summary.host.limits.scheduler if summary.host.limits else None
    gigabytes = math.ceil(min(_AMPLE * pool.size, pool.size + (_AMPLE << 30)) / (1 << 30))
    if scheduler == "kubernetes":
        return edit("Mount an emptyDir with `medium: Memory` at /dev/shm in the pod.")
    words = f"start the container with --shm-size={gigabytes}g"
    condition = None if scheduler == "container" else "the job runs in one"
    also = None if scheduler == "container" else "Otherwise, have /dev/shm mounted larger."
    change = Change({"--shm-size": f"{gigabytes}g"}, words=words, condition=condition, also=also)
    return action_of(summary, change)


def _prefetch_less(summary: Summary) -> list[Action]:
    loader = summary.pace.loader
    if not (loader and loader.num_workers and (loader.prefetch_factor or 0) > 1):
        return []
    change = dialect_of(summary).loader({"prefetch_factor": 1})
    if change is None:
        return []
    change = replace(change, also="Batches that load unevenly may then hold the trainer up.")
    return [action_of(summary, change, aim="To keep fewer batches there")]
