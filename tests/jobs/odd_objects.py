"""Holds one of each thing that trainmon reads from memory, and waits inside known loops.

It runs on Python 3.8 and later, with no packages.
"""

import itertools
import sys


class Plain:
    def __init__(self):
        self.small, self.large, self.negative, self.flag = 7, 2**40 + 3, -300, True
        self.huge, self.text = 2**90, "S3CRET"


class Crowded:
    """More attributes than a class shares the keys of."""

    def __init__(self):
        for index in range(300):
            setattr(self, f"n{index}", 1000 + index)


class Slotted:
    __slots__ = ("small",)


plain, opened, edited, crowded, slotted = Plain(), Plain(), Plain(), Crowded(), Slotted()
vars(opened)
del edited.small
edited.late = plain
texts = ["ascii", "caf\xe9", "\u4e2d", "\U0001f600"]
mixed = {1: 2, "key": 3}
empty, bare = {}, Crowded.__new__(Crowded)
bare.__dict__ = {}
ended = (each for each in ())
list(ended)


def shards():
    for at in range(0, 40, 4):  # noqa: UP028
        yield at


def filtered():
    for at in range(40):
        if at % 2:
            yield at


def wait():
    print("ready", flush=True)
    return sys.stdin.read()


def loops(first, password):
    tally = 5000

    def closure():
        return tally, first

    with open(__file__):
        for a in range(first, 10):  # range
            for b, _ in enumerate("abcdef", 1):  # enumerate
                for c, _ in zip([0, 1, 2, 3], itertools.count()):  # zip
                    for d in shards():  # generator
                        for e in filtered():  # filtered
                            for f in itertools.islice(itertools.cycle([0, 1]), 9):  # islice
                                while (a, b, c, d, e, f) == (4, 2, 1, 8, 3, 1):  # while
                                    tally += 1
                                    [wait() for _ in range(6) for _ in (1, 2)]  # comprehension


def sequences():
    for letter in "ab":
        for a in [5, 6, 7]:  # list
            for b in (1, 2, 3, 4):  # tuple
                if (letter, a, b) == ("b", 6, 3):
                    loops(3, 1234)


steps = 0
for name in {"a": 1, "b": 2, "c": 3}:  # module
    steps += 1  # noqa: SIM113
    if name == "b":
        sequences()
