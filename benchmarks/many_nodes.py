"""`make nodes-cost`: the real screen over 64 synthetic nodes of 8 ranks, on one core.

The streams are copies of the ticks of one real job of two ranks, of which one is slow. They come
through real pipes, in real time, each on a clock of its own.
"""

import os
import re
import shlex
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import psutil
from msgspec.structs import replace

from benchmarks.accuracy.rank_cases import RANKS
from benchmarks.accuracy.running import settle, started
from tests.support.terminal import Terminal
from trainmon.recording.writer import Writer
from trainmon.schema.round import Node, Round
from trainmon.schema.tick import Peers, Rank, Tick
from trainmon.sources.live import LiveSource

NODES, RANKS_A_NODE, ODD = 64, 8, 341
SECONDS, STEADY_FROM = 100, 60


class Members(list):
    def append(self, member, begins_segment):
        super().append(member)


def real_rounds():
    case = RANKS[0]
    with started(case) as job:
        settle(job, case)
        return list(LiveSource(job.process.pid, SECONDS)), case.odd_rank


def copied(tick, rank):
    pid = 10**6 + rank
    text = re.sub(rb"\b%d\b(?!\.)" % tick.job.pid, b"%d" % pid, msgspec.json.encode(tick))
    copy, first = msgspec.json.decode(text, type=Tick), rank - rank % RANKS_A_NODE
    peers = tuple(10**6 + each for each in range(first, first + RANKS_A_NODE) if each != rank)
    return replace(
        copy,
        job=replace(copy.job, host=f"node{rank // RANKS_A_NODE}"),
        rank=Rank(rank, NODES * RANKS_A_NODE, (first, first + RANKS_A_NODE)),
        peers=Peers(peers, copy.peers.cpu_time),
    )


def stream(rounds, slow, node):
    writer = Writer(members := Members(), flush_after=0.0)
    for each in rounds:
        real = {tick.rank.number == slow: tick for tick in each.nodes[0].ticks}
        ranks = range(node * RANKS_A_NODE, (node + 1) * RANKS_A_NODE)
        ticks = tuple(copied(real[rank == ODD], rank) for rank in ranks)
        job = replace(each.job, host=f"node{node}")
        writer.add(Round(each.time + 1000 * node, each.wall_time, job, (Node(job.host, ticks),)))
    return members


def main():
    rounds, slow = real_rounds()
    streams = [stream(rounds, slow, node) for node in range(NODES)]
    ours, theirs = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {ours})
    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder)
        command = ["taskset", "-c", theirs, sys.executable, "-m", "trainmon", "attach"]
        for node in range(NODES):
            os.mkfifo(folder / f"n{node}")
            command.append(f"--via=./cat {shlex.quote(f'n{node}')}")
        (folder / "cat").write_text('#!/bin/sh\necho $PPID >pid\nexec cat "$1"\n')
        (folder / "cat").chmod(0o755)
        terminal = Terminal(folder, [*command, "--record", "all.tmon"], (120, 40))
        try:
            feed(folder, terminal, rounds, streams)
        finally:
            terminal.close()


def feed(folder, terminal, rounds, streams):
    pipes = [(folder / f"n{node}").open("wb", buffering=0) for node in range(NODES)]
    monitor = psutil.Process(int((folder / "pid").read_text()))
    began, named, steady, late, leading = time.monotonic(), None, None, 0.0, []
    for index, each in enumerate(rounds):
        age = each.time - rounds[0].time
        time.sleep(max(0.0, began + age - time.monotonic()))
        for pipe, members in zip(pipes, streams, strict=True):
            pipe.write(members[index])
        # The pipes hold little, so a reader that falls behind holds up this loop.
        late = max(late, time.monotonic() - began - age)
        leading.append(f"Rank {ODD} holds up" in terminal.screen())
        named = named or (leading[-1] and age)
        if age >= STEADY_FROM and steady is None:
            steady = time.monotonic(), sum(monitor.cpu_times()[:2])
    cores = (sum(monitor.cpu_times()[:2]) - steady[1]) / (time.monotonic() - steady[0])
    since = leading[leading.index(True) :] if named else []
    print(terminal.screen())
    print(f"The screen leads with rank {ODD} after {named:.1f} s" if named else "Never named")
    print(f"It then does so in {sum(since)} of {len(since)} looks")
    print(f"CPU from {STEADY_FROM} s on, with the screen and a recording: {cores:.0%} of a core")
    print(f"The streams were held up by at most {late:.2f} s")
    print(f"Memory: {monitor.memory_info().rss / 1e6:.0f} MB")
    print(
        f"Recording: {(folder / 'all.tmon').stat().st_size / SECONDS * 3600 / 1e6:.0f} MB an hour"
    )


if __name__ == "__main__":
    main()
