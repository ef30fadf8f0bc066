"""Keeps the facts about a job that a reading taken while it exits would lose.

Its files under /proc then read empty or cut off. Today's probes drop such a reading, but the
recordings and the nodes of earlier releases hold them.
"""

from msgspec.structs import astuple, replace

from trainmon.schema.tick import Limits, Process, Runtime, Tick


def with_facts_kept(tick: Tick, before: Tick) -> Tick:
    """`before` is the previous tick of the same program."""
    if tick.ended:
        return tick
    runtime = _runtime(tick.runtime, before.runtime)
    if not _is_dying(tick, before):
        limits = _limits(tick.limits, before.limits)
        is_whole = runtime is tick.runtime and limits is tick.limits
        return tick if is_whole else replace(tick, runtime=runtime, limits=limits)
    earlier = {each.pid: each for each in before.processes}
    return replace(
        tick,
        runtime=runtime,
        limits=before.limits,
        model=before.model,
        missing=before.missing,
        processes=tuple(_process(each, earlier.get(each.pid, each)) for each in tick.processes),
    )


def _is_dying(tick: Tick, before: Tick) -> bool:
    if tick.trainer and before.trainer and before.trainer.memory and not tick.trainer.memory:
        return True
    now, then = tick.runtime, before.runtime
    return bool(now and then and then.torch and not (now.torch or now.python_version))


def _runtime(now: Runtime | None, then: Runtime | None) -> Runtime | None:
    """Short of an exec, a program keeps its variables and all that it has loaded."""
    if now is None or then is None or now == then:
        return now
    pairs = zip(astuple(now), astuple(then), strict=True)
    return Runtime(*(old if new is None else new or old or new for new, old in pairs))


def _limits(now: Limits | None, then: Limits | None) -> Limits | None:
    if now and then and then.scheduler and not now.scheduler:
        now = replace(now, scheduler=then.scheduler)
    if now and then and then.shared_memory and not now.shared_memory:
        size, used = then.shared_memory, then.shared_memory_used
        now = replace(now, shared_memory=size, shared_memory_used=used)
    return now


def _process(now: Process, then: Process) -> Process:
    if now.memory and now.private_memory:
        return now
    return replace(now, memory=then.memory, private_memory=then.private_memory)
