"""Each sampled thread's stacks in the order of time."""

from dataclasses import dataclass, field

from trainmon.schema.detail import Stacks
from trainmon.schema.samples import Sample, Track


@dataclass
class SampledThread:
    pid: int
    role: str
    thread: int
    name: str
    samples: list[Sample] = field(default_factory=list)
    """In seconds since watching began."""

    @property
    def title(self) -> str:
        return f"{self.role} {self.pid}: {self.name or f'thread {self.thread}'}"


def threads_of(stacks: Stacks) -> list[SampledThread]:
    threads: dict[tuple[int, int], SampledThread] = {}
    for track in stacks.tracks:
        thread = threads.setdefault((track.pid, track.thread), _thread(stacks, track))
        thread.samples += (
            Sample(start - stacks.began, end - stacks.began, stack)
            for start, end, stack in track.samples
            if stack
        )
    return _in_order([each for each in threads.values() if each.samples], stacks)


def latest_of(stacks: Stacks) -> list[SampledThread]:
    """Of the processes that still run, each thread with its last sample alone."""
    began = {track.pid: track.start for track in stacks.tracks if track.is_main}
    threads = {}
    for track in stacks.tracks:
        if track.pid in stacks.roles and track.last and track.end > began.get(track.pid, 0.0):
            thread = threads[track.pid, track.thread] = _thread(stacks, track)
            end = track.end - stacks.began
            thread.samples.append(Sample(end, end, track.last))
    return _in_order(list(threads.values()), stacks)


def _thread(stacks: Stacks, track: Track) -> SampledThread:
    role = stacks.roles.get(track.pid, "process")
    return SampledThread(track.pid, "helper" if role == "other" else role, track.thread, track.name)


def _in_order(threads: list[SampledThread], stacks: Stacks) -> list[SampledThread]:
    def order(each: SampledThread) -> tuple[bool, int, bool, int]:
        leads = each.thread in (stacks.training_thread, each.pid)
        return each.role != "trainer", each.pid, not leads, each.thread

    return sorted(threads, key=order)
