"""Builds the rounds of an imagined job of several ranks."""

import re

import msgspec
from msgspec.structs import replace

from tests.support import ticks as t
from trainmon.schema.round import Node, Round
from trainmon.schema.tick import Job, Rank, Tick

ALL_REDUCE = t.in_loop(14, "torch/distributed/distributed_c10d.py:1:all_reduce")
BARRIER = t.in_loop(15, "torch/distributed/distributed_c10d.py:2:barrier")
METRICS = t.in_loop(14, "/work/metrics.py:31:score")


def stepping(*parts):
    """A rank that goes through these stacks, each with its share, in every step."""

    def stack_at(time):
        place = time * t.STEP_RATE % 1
        for stack, share in parts:
            if (place := place - share) < -1e-9:
                return stack
        return parts[-1][0]

    return stack_at


def rank(stack_at, seconds=12, **options):
    return t.scripted(stack_at, seconds, rate=100, **options)


def standing(stack, seconds=12):
    still = {"steps_at": lambda _: 7, "running": 0.0, "waits": [("lock", None)] * 5}
    ticks = t.scripted(lambda _: stack, seconds, **still)
    idle = ticks[0].processes
    return [replace(tick, processes=idle) for tick in ticks]


def rounds(ranks, a_node=8, world=None):
    """`ranks` holds each rank's ticks. Every node has a clock of its own."""
    world, job = world or len(ranks), Job(1, "node0", "torchrun run.py")
    found = []
    for time in range(max(map(len, ranks))):
        nodes = []
        for first in range(0, len(ranks), a_node):
            here = first, min(first + a_node, len(ranks))
            present = (number for number in range(*here) if time < len(ranks[number]))
            ticks = tuple(_as_rank(ranks[n][time], Rank(n, world, here)) for n in present)
            nodes.append(Node(f"node{first // a_node}", ticks))
        found.append(Round(float(time), 1.8e9 + time, job, tuple(nodes)))
    return found


def _as_rank(tick, rank):
    own = rb'("pid":|"id":)%d\b' % t.TRAINER, rb"\g<1>%d" % (1000 + rank.number)
    tick = msgspec.json.decode(re.sub(*own, msgspec.json.encode(tick)), type=Tick)
    return replace(tick, rank=rank, wall_time=tick.wall_time + 37 * rank.here[0])
