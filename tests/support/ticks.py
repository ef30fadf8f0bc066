"""Builds the ticks of an imagined job, for situations that are slow or impossible to stage."""

from collections import Counter

from msgspec.structs import replace

from trainmon.schema import tick as t
from trainmon.schema.gpu import Gpu, GpuProcess
from trainmon.schema.progress import CounterReading, Loop, LoopCounter, Progress
from trainmon.schema.samples import TORN, Frame, GilHolder, GilProfile, Sample
from trainmon.session.watch import Watch
from trainmon.torn import TornStacks

TRAINER = 100
STEP_RATE = 5
PYTHON = "/env/lib/python3.11"
TORCH = f"{PYTHON}/site-packages/torch"


def stack(*frames):
    """Each frame is "file:line:function"; a file that starts with "torch" is inside torch."""
    parts = (frame.split(":") for frame in frames)
    return tuple(
        Frame(TORCH + file[5:] if file.startswith("torch") else file, int(line), function)
        for file, line, function in parts
    )


def in_loop(line, *frames):
    return stack("/work/run.py:90:<module>", f"/work/run.py:{line}:fit", *frames)


NEXT = "torch/utils/data/dataloader.py:1:__next__"
FETCH = "torch/utils/data/_utils/fetch.py:1:fetch"
CALL = "torch/nn/modules/module.py:1:_call_impl"
WORKER_LOOP = "torch/utils/data/_utils/worker.py:1:_worker_loop"
WAITING = in_loop(10, NEXT, "torch/utils/data/dataloader.py:2:_try_get_data")
LOADING = in_loop(10, NEXT, FETCH, "/work/data.py:7:__getitem__")
FORWARD = in_loop(11, CALL, "/work/net.py:5:forward")
BACKWARD = in_loop(12, "torch/_tensor.py:1:backward")
SYNC = in_loop(13)
OTHER = in_loop(14)
COPY = in_loop(9)
SAVING = in_loop(14, "torch/serialization.py:1:save")
IMPORTING = stack("/work/run.py:1:<module>", "<frozen importlib._bootstrap>:1:_find_and_load")
WORKING = stack(WORKER_LOOP, FETCH, "/work/data.py:7:__getitem__")
COMPUTING = {FORWARD: 0.35, BACKWARD: 0.65}
STARVED = {WAITING: 0.8, FORWARD: 0.07, BACKWARD: 0.13}

NO_COUNTERS = Progress()
_LOOP = (Loop(10, ("step",)),)
LINES = (
    *(t.SourceLine("/work/run.py", line, "...", loops=_LOOP) for line in (10, 11, 12, 14)),
    t.SourceLine("/work/run.py", 13, "loss.item()", "sync", ".item()", _LOOP),
    t.SourceLine("/work/run.py", 9, "batch.cuda()", "copy", ".cuda()", _LOOP),
)


def track_of(seen, start, seconds=1.0, pid=TRAINER, thread=None, name="MainThread"):
    """`seen` are the stacks of reads at even intervals."""
    each = seconds / len(seen)
    samples = [Sample(start + n * each, start + (n + 1) * each, s) for n, s in enumerate(seen)]
    return TornStacks(TRAINER).track(pid, thread or pid, name, samples, len(seen), len(seen))


def track(pid, start, shares, samples=100, failed=0):
    """One second, in which the stacks come round STEP_RATE times."""
    seen = [each for each in shares for _ in range(round(shares[each] * samples))] + [TORN] * failed
    in_steps = [each for step in range(STEP_RATE) for each in seen[step::STEP_RATE]]
    return (track_of(in_steps, start, pid=pid),) if seen else ()


def gil_profile(start, shares, samples=100):
    holders = (GilHolder(TRAINER, "MainThread", s, round(shares[s] * samples)) for s in shares)
    return GilProfile(start, start + 1, samples, tuple(holders))


def process(pid, time, running, queued=0.0, cores=range(8)):
    return t.Process(
        pid=pid,
        started=-1000.0,
        role="trainer" if pid == TRAINER else "worker",
        rank=None,
        state="R",
        user_time=running * time,
        system_time=0.0,
        queued=queued * time,
        memory=1 << 30,
        io=t.Io(int(100 * time), int(400_000 * time), 0, 0),
        cores=tuple(cores),
        threads=(t.Thread(pid, running * time, queued * time, 0),),
    )


def gpu(load, pid=TRAINER, visible=True, index=0, **fields):
    processes = (GpuProcess(pid, 1 << 30, visible),) if pid else ()
    loads = () if load is None else (load,) * 5
    return Gpu(index, f"GPU-{index}", "Card", loads, processes=processes, **fields)


def job(
    shares,
    *,
    gil=None,
    seconds=10,
    samples=100,
    failed=0,
    workers=0,
    running=1.0,
    queued=0.0,
    cores=range(8),
    busy=None,
    quota=None,
    throttled=0.0,
    scheduler=None,
    waits=None,
    worker_shares=None,
    **fields,
):
    """`running` and `queued` describe each worker or, if there are none, the trainer."""
    trainer_running = 1 - shares.get(WAITING, 0) if workers else running
    if busy is None:
        used = trainer_running + workers * running
        busy = dict.fromkeys(cores, min(1.0, used / len(cores)))
    pids = range(TRAINER + 1, TRAINER + 1 + workers)
    ticks = []
    for time in range(seconds + 1):
        tracks = track(TRAINER, time - 1, shares, samples, failed)
        tracks += track(pids[0], time - 1, worker_shares or {WORKING: 1.0}) if workers else ()
        tick = t.Tick(
            time=float(time),
            wall_time=1.8e9 + time,
            job=t.Job(TRAINER, "node", "python run.py"),
            processes=(
                process(TRAINER, time, trainer_running, 0.0 if workers else queued, cores),
                *(process(pid, time, running, queued, cores) for pid in pids),
            ),
            tracks=tracks if time else (),
            gil=(gil_profile(time - 1, gil or {}, samples),) if time else (),
            lines=LINES,
            progress=_counted(time, None),
            waits=tuple(
                t.Wait(pid, *wait, count)
                for pid in pids or [TRAINER]
                for wait, count in Counter(waits).items()
            ),
            host=t.Host({core: busy.get(core, 0.0) * time for core in range(8)}, 1 << 35, (), 0, 0),
            limits=t.Limits(
                quota and t.Quota("/job", quota, throttled * time), None, None, scheduler
            ),
            runtime=t.Runtime(torch=True, gpu_open="gpus" in fields, gpus_hidden=False),
        )
        ticks.append(replace(tick, **fields))
    return ticks


def scripted(stack_at, seconds, *, rate=20, steps_at=None, **options):
    """A job whose trainer is in `stack_at(time)`, sampled `rate` times a second."""
    ticks = job(COMPUTING, seconds=seconds, samples=rate, **options)
    for time in range(1, seconds + 1):
        seen = [stack_at(time - 1 + turn / rate) for turn in range(rate)]
        tracks = (track_of(seen, time - 1), *ticks[time].tracks[1:])
        ticks[time] = replace(ticks[time], tracks=tracks)
    return [replace(tick, progress=_counted(tick.time, steps_at)) for tick in ticks]


def _counted(time, steps_at):
    step = int(steps_at(time) if steps_at else STEP_RATE * time)
    counter = LoopCounter("/work/run.py", "fit", "step", step)
    return Progress((CounterReading(time, (counter,)),))


def training(time):
    return FORWARD if time * STEP_RATE % 1 < 0.35 else BACKWARD


def live_reports(ticks, window=30):
    watch = Watch(window)
    for tick in ticks:
        watch.add(tick)
        yield watch.report()


def report_of(ticks, **options):
    watch = Watch(**options)
    for tick in ticks:
        watch.add(tick)
    return watch.report()


def kinds(report):
    return [finding.kind for finding in report.findings]
