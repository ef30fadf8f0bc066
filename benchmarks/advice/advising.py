"""Gets actions from trainmon's rules and dialects, for what was read of a real job.

The jobs are too small to be slow. So the shares of their time are imagined, and nothing else is.
"""

from collections.abc import Callable

from msgspec.structs import replace

from benchmarks.advice.case import Failed, Seen
from tests.support import ticks as t
from tests.support.insides import DECODING, reading
from trainmon.analysis.stacks.phases import Classifier
from trainmon.analysis.summary import Summary, summarise
from trainmon.frameworks.catalogue import FRAMEWORKS, TO_SDPA
from trainmon.frameworks.dialect import Change, Dialect, Pause, Rarer
from trainmon.origin import origin_of
from trainmon.rules import worker_advice
from trainmon.rules.actions import action_of, dialect_of, with_option
from trainmon.schema.progress import CounterReading, LoopCounter, Progress
from trainmon.schema.report import Action, Speedup

Advise = Callable[[Seen], Action | None]
TIMES = 3
EPOCH_STEPS = 6
"""Of every job."""
_TELLING = [row for each in FRAMEWORKS for row in (*each.trainer, *each.in_use)]
"""The frames by which a dialect is chosen."""
_RECEIVING = t.in_loop(10, t.NEXT, "torch/multiprocessing/reductions.py:1:rebuild_storage_fd")
_IDLE = {t.WORKING: 0.02, t.stack(t.WORKER_LOOP, f"{t.PYTHON}/queue.py:1:get"): 0.98}


def more_workers(seen: Seen) -> Action | None:
    libraries = tuple(each for each in seen.loading if origin_of(each.file) == "library")
    loading = (*t.LOADING[:-1], *libraries[-1:], t.LOADING[-1])
    if seen.loader and seen.loader.num_workers:
        loading = t.WAITING
    summary = _summary(seen, {loading: 0.7, t.FORWARD: 0.1, t.BACKWARD: 0.2}, cores=range(4))
    return next((each for each in worker_advice.worker_count(summary) if each.settings), None)


def no_workers(seen: Seen) -> Action | None:
    shares = {_RECEIVING: 0.4, t.FORWARD: 0.2, t.BACKWARD: 0.4}
    return worker_advice.no_workers(_summary(seen, shares, running=0.02, worker_shares=_IDLE))


def keep_workers(seen: Seen) -> Action | None:
    return worker_advice.keep_workers(_summary(seen), None)


def no_pinning(seen: Seen) -> Action | None:
    return next(iter(worker_advice.no_pinning(_summary(seen), Speedup(1, 2))), None)


def in_its_dialect(change_of: Callable[[Dialect], Change | None]) -> Advise:
    def advise(seen: Seen) -> Action | None:
        summary = _summary(seen)
        change = change_of(dialect_of(summary))
        return action_of(summary, change) if change else None

    return advise


def less_often(pause: Pause) -> Advise:
    return in_its_dialect(lambda dialect: dialect.less_often(pause, Rarer(TIMES, EPOCH_STEPS)))


def fuse(seen: Seen) -> Action | None:
    is_users = "AdamW" in seen.setup.built_at
    return in_its_dialect(lambda dialect: dialect.fuse("AdamW", is_users))(seen)


def to_sdpa(seen: Seen) -> Action | None:
    if seen.model is None or seen.model.settings.attention != "eager":
        raise Failed("its attention was not read")
    return action_of(_summary(seen), TO_SDPA) if "sdpa" in seen.model.traits else None


def wider_interval(seen: Seen) -> Action | None:
    """For a loop of the user's that has one."""
    for interval in seen.setup.intervals:
        if interval.option:
            return action_of(_summary(seen), with_option(interval.option, TIMES * interval.every))
    return None


def _summary(seen: Seen, shares: dict = t.COMPUTING, **options: object) -> Summary:
    trainer = [each for each in seen.stack if any(row.matches(each) for row in _TELLING)]
    shares = {(each[0], *trainer, *each[1:]): share for each, share in shares.items()}
    workers = (seen.loader and seen.loader.num_workers) or 0
    pipeline = reading(DECODING, workers_flag=seen.workers_flag)
    ticks = t.job(shares, workers=workers, setup=seen.setup, pipeline=pipeline, **options)
    classifier = Classifier()
    classifier.add_lines(t.LINES)
    return summarise([replace(e, progress=_progress(seen, e.time)) for e in ticks], classifier)


def _progress(seen: Seen, time: float) -> Progress:
    step = int(t.STEP_RATE * time)
    counter = LoopCounter("/work/run.py", "fit", "step", step, 10, "iterator", loader=seen.loader)
    return Progress((CounterReading(time, (replace(counter, learns=True),)),))
