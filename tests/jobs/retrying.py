"""Stands in a loop that would make requests, or in a collection. It never opens a connection."""

import gc
import http.client
import sys


class Slow:
    def __del__(self):
        wait()


def wait():
    print("ready", flush=True)
    sys.stdin.readline()


def collect():
    cycle = Slow()
    cycle.itself = cycle
    del cycle
    while True:
        _garbage = [[] for _ in range(10_000)]


def report(target):
    while True:
        wait()
        target.request("POST", "/")


if sys.argv[1] == "collect":
    gc.disable()
    wait()
    gc.enable()
    collect()
report(sys.argv[1] if "/" in sys.argv[1] else http.client.HTTPConnection(sys.argv[1]))
