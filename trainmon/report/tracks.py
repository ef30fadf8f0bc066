"""Each sampled thread's stacks in the order of time."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from trainmon.records.detail import Stacks
from trainmon.records.tick import Chunk, Stack, ThreadStacks

_LAST_FEW = 5


class Stay(NamedTuple):
    """In seconds since watching began. Samples have an order, and are spread over their chunk."""

    start: float
    end: float
    stack: Stack


@dataclass
class Track:
    pid: int
    role: str
    thread: int
    name: str
    stays: list[Stay] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.role} {self.pid}: {self.name or f'thread {self.thread}'}"


def tracks_of(stacks: Stacks) -> list[Track]:
    tracks: dict[tuple[int, int], Track] = {}
    for chunk in stacks.chunks:
        for thread in chunk.threads:
            stays = tracks.setdefault((chunk.pid, thread.id), _track(stacks, chunk, thread)).stays
            whole, start = _whole(thread), chunk.start - stacks.began
            length = (chunk.end - chunk.start) / max(
                1, len(thread.order), chunk.attempts - chunk.failed
            )
            for turn, index in enumerate(thread.order):
                if stack := whole[index]:
                    stay = Stay(start + turn * length, start + (turn + 1) * length, stack)
                    if turn and stays and thread.order[turn - 1] == index:
                        stay = stay._replace(start=stays.pop().start)
                    stays.append(stay)
    return _in_order([each for each in tracks.values() if each.stays], stacks)


def latest_of(stacks: Stacks) -> list[Track]:
    """Of the processes that still run, each thread with its last sample alone."""
    tracks = []
    for chunk in {each.pid: each for each in stacks.chunks if each.pid in stacks.roles}.values():
        for thread in chunk.threads:
            whole, end = _whole(thread), chunk.end - stacks.began
            if seen := [whole[index] for index in thread.order[-_LAST_FEW:] if whole[index]]:
                tracks.append(_track(stacks, chunk, thread))
                tracks[-1].stays.append(Stay(end, end, seen[-1]))
    return _in_order(tracks, stacks)


def _track(stacks: Stacks, chunk: Chunk, thread: ThreadStacks) -> Track:
    role = stacks.roles.get(chunk.pid, "process")
    return Track(chunk.pid, "helper" if role == "other" else role, thread.id, thread.name)


def _in_order(tracks: list[Track], stacks: Stacks) -> list[Track]:
    def order(each: Track) -> tuple[bool, int, bool, int]:
        leads = each.thread in (stacks.training_thread, each.pid)
        return each.role != "trainer", each.pid, not leads, each.thread

    return sorted(tracks, key=order)


def _whole(thread: ThreadStacks) -> list[Stack]:
    """A torn stack lacks the thread's root, and a forked worker's begins with its parent's."""
    roots = [(each[0].file, each[0].function) if each else None for each in thread.stacks]
    usual = Counter(roots[index] for index in thread.order).most_common(1)
    whole = []
    for stack, root in zip(thread.stacks, roots, strict=True):
        starts = [at for at, frame in enumerate(stack) if frame.name == "_worker_loop"]
        whole.append(stack[starts[-1] if starts else 0 :] if usual and root == usual[0][0] else ())
    return whole
