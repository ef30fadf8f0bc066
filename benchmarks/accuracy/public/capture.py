"""Watches a run as `trainmon snapshot --no-source` does, with timers inside it."""

import time
from contextlib import nullcontext
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks.accuracy.case import REPOSITORY
from benchmarks.accuracy.environments import prefixes
from benchmarks.accuracy.neutral import neutral
from benchmarks.accuracy.outside_load import OutsideLoad
from benchmarks.accuracy.public.programs import Programs
from benchmarks.accuracy.public.run import Run
from benchmarks.accuracy.public.storage import PROGRAM, Capture, Measurement, Truth
from benchmarks.accuracy.running import WARM_SECONDS, Job, JobFailed
from trainmon.cli.snapshot import AT_FIRST, AT_MOST, until_it_can_judge
from trainmon.probes.budget import Budget
from trainmon.schema.round import Round, TickOrRound, ticks_in
from trainmon.schema.tick import Tick
from trainmon.session.watch import Watch
from trainmon.sources.live import LiveSource
from trainmon.sources.redacted import Redacted

_WATCHED_CYCLES = 2.2
"""So that a pause comes twice, wherever the watch begins."""
_SHORTEST_WATCH, _LONGEST_WATCH = 12.0, 30.0
"""In seconds: about a plain snapshot, and the window of the live screen."""
_WITH_WAITING = 60.0
"""Half of what `snapshot` may take, to keep the captures small."""
_SMALLEST_CALL = 0.001
"""Smaller shares are far below what samples can resolve."""
_TELLING_LENGTH = 30
"""A shorter line of source, such as a lone name, may be in a capture for another reason."""


def watch_seconds(cycle_seconds: float) -> float:
    return min(max(_SHORTEST_WATCH, _WATCHED_CYCLES * cycle_seconds), _LONGEST_WATCH)


def capture(run: Run, programs: Programs, measured: Measurement) -> Capture:
    if run.round:
        return watched(run, programs, AT_FIRST, AT_MOST)
    return watched(run, programs, watch_seconds(measured.cycle_seconds), _WITH_WAITING)


def watched(run: Run, programs: Programs, at_least: float, at_most: float) -> Capture:
    """The limits are those of the watch, in seconds."""
    with programs.started(run) as job:
        job.wait_for_training()
        time.sleep(WARM_SECONDS)
        load = OutsideLoad(job.process.pid)
        before = job.card and job.card.totals()
        with job.card.shown_to_nvml() if job.card else nullcontext():
            ticks = _watch(job.process.pid, at_least, at_most)
        idle, waits = job.card.shares_since(before) if job.card else (None, None)
        if ticks[-1].ended:
            raise job.failure("last as long as the watch")
        start, end, outside_cores = ticks[0].time, ticks[-1].time, load.cores()
        job.wait_for_step_after(end)
        job.end()
        calls = job.timeline.timed_calls(start, end)
        truth = Truth(
            seconds=round(end - start, 3),
            backwards_per_second=round(job.timeline.step_rate(start, end), 4),
            phases=job.timeline.phase_shares(start, end),
            calls=[call for call in calls if call.share >= _SMALLEST_CALL],
            outside_cores=outside_cores,
            backward_ends=[round(moment - start, 3) for moment in job.timeline.steps()],
            gpu_idle=idle,
            gpu_waits=waits,
        )
    ticks = neutral(list(map(_without_neighbours_names, ticks)), _stand_ins(run, programs, job))
    private = [str(programs.folder), str(REPOSITORY), str(job.folder)]
    bare = [tick for reading in ticks for tick in ticks_in(reading)]
    _refuse_leaks(ticks, private + _source_lines(bare, programs.checkout(run)))
    return Capture(truth, [], ticks) if isinstance(ticks[0], Round) else Capture(truth, ticks)


def _watch(pid: int, at_least: float, at_most: float) -> list[TickOrRound]:
    """Like `snapshot`, it watches on while it lacks evidence."""
    source = Redacted(LiveSource(pid, at_most, budget=Budget(dense=True)))
    watch, ticks = Watch(), []
    for tick in until_it_can_judge(source, watch, at_least):
        watch.add(tick)
        ticks.append(tick)
    return ticks


def _stand_ins(run: Run, programs: Programs, job: Job) -> dict[str, str]:
    packages, library = prefixes(programs.python)
    return {
        str(Path.home()): "/home/user",
        str(REPOSITORY): "/repo",
        str(job.folder): "/scratch",
        str(programs.folder): "/public",
        str(programs.checkout(run)): PROGRAM,
        library: "/python",
        packages: "/env",
    }


def _without_neighbours_names(tick: TickOrRound) -> TickOrRound:
    if isinstance(tick, Round):
        (node,) = tick.nodes
        ticks = tuple(map(_without_neighbours_names, node.ticks))
        return replace(tick, nodes=(replace(node, ticks=ticks),))
    return replace(tick, neighbours=tuple(replace(each, name="other") for each in tick.neighbours))


def _source_lines(ticks: list[Tick], checkout: Path) -> list[str]:
    """Those of the program's files that the ticks refer to."""
    files = {Path(line.file) for tick in ticks for line in tick.lines}
    own = (checkout / file.relative_to(PROGRAM) for file in files if file.is_relative_to(PROGRAM))
    texts = (path.read_text(errors="replace") for path in own if path.is_file())
    lines = (line.strip() for text in texts for line in text.splitlines())
    # A program may quote the command that starts it.
    command = ticks[0].job.command
    return [line for line in lines if len(line) >= _TELLING_LENGTH and line not in command]


def _refuse_leaks(ticks: list[TickOrRound], private: list[str]) -> None:
    saved = msgspec.json.encode(ticks)
    for text in private:
        if msgspec.json.encode(text)[1:-1] in saved:
            raise JobFailed(f"The capture would reveal {text!r}.")
