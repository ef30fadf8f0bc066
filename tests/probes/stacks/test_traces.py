"""What py-spy prints of a real process, as samples."""

import json
import os
import sys
import threading

import pytest

from trainmon.probes.linux import procfs
from trainmon.probes.stacks.pyspy import PySpy, Run
from trainmon.probes.stacks.traces import gil_of, tracks_of
from trainmon.torn import TornStacks

JOB = """
import threading, time
def pause():
    print(time.clock_gettime(time.CLOCK_BOOTTIME), flush=True)
    time.sleep(0.4)
def brief(): time.sleep(0.2)
def work():
    threading.Thread(target=brief, name="upload https://a:b@c").start()
    until = time.time() + 0.6
    while time.time() < until: pass
print("ready", flush=True)
while True:
    work()
    pause()
"""


@pytest.fixture
def job(launch):
    return launch(sys.executable, "-c", JOB).ready()


def test_samples_have_the_times_at_which_the_job_was_there(job):
    run = PySpy(threading.Event()).record(job.pid, rate=100, seconds=3)
    living = set(procfs.numbered(f"/proc/{job.pid}/task"))
    tracks = tracks_of(run, TornStacks(job.pid), living)
    (main,) = (each for each in tracks if each.is_main)
    pauses = [s for s in main.samples[1:-1] if s.stack and s.stack[-1].line == 5]
    truth = list(map(float, job.output()[1:]))
    assert pauses
    for sample in pauses:
        assert any(at - 0.02 < sample.start < sample.end < at + 0.6 for at in truth)
    side = [each for each in tracks if each.thread not in living]
    assert {each.name for each in side} == {"upload https\N{HORIZONTAL ELLIPSIS}"}
    assert all(each.seconds < 0.5 for each in side)


def test_the_gil_is_held_only_by_running_python(job):
    run = PySpy(threading.Event()).record(job.pid, rate=100, seconds=2, of_the_gil=True)
    profile = gil_of(run, TornStacks(job.pid))
    held = sum(each.reads for each in profile.holders)
    assert held / profile.reads == pytest.approx(0.6, abs=0.2)


def test_a_failed_read_lasts_until_the_next_change():
    def event(phase, name, milliseconds):
        place = {"filename": "/work/a.py", "line": 1}
        return {"args": place, "name": name, "ph": phase, "tid": 9, "ts": 1000 * milliseconds}

    events = [event("B", name, 0) for name in ("thread (9): MainThread", "<module>", "a")]
    events += [event("E", "a", 500), event("B", "b", 500), *[event("E", "", 1000)] * 3]
    log = "[1970-01-01T00:00:00.400000000Z WARN  py_spy] Failed to get stack trace from 9: x\n"
    run = Run(os.getpid(), json.dumps(events).encode(), log, 0, 0, 1, 0, 0, 0, False, 10, 9)
    (track,) = tracks_of(run, TornStacks(run.pid), set())
    seen = [(s.start, s.stack[-1].name if s.stack else None) for s in track.samples]
    assert (seen, track.end, run.complaint) == ([(0, "a"), (0.4, None), (0.5, "b")], 1, "")
