"""A trainer with more Python threads than py-spy, or a reading of them all, can afford."""

import sys
import threading

import pytest

from tests.probes.cpython.test_objects import python_of
from tests.support.processes import line_of, script_path, snapshot, wait_until
from trainmon.probes.linux.processes import ProcessProbe
from trainmon.probes.linux.target import find_target
from trainmon.probes.stacks.direct import DirectSampler
from trainmon.torn import TornStacks

SCRIPT = "crowd.py"


def sampler_of(job):
    return DirectSampler(find_target(job.pid), TornStacks(job.pid), threading.Event())


def wake_one(job):
    """The kernel's id of the thread that now works, and its pthread id."""
    job.process.stdin.write(b"\n")
    job.process.stdin.flush()
    wait_until(lambda: len(job.output()) > 1, "a thread to work")
    return tuple(map(int, job.output()[1].split()))


@pytest.mark.parametrize("minor", [8, 11, 15], ids="3.{}".format)
def test_the_main_thread_and_those_that_stand_out_are_read(launch, minor):
    job = launch(python_of(minor), script_path(SCRIPT)).ready()
    sampler, (native, pthread) = sampler_of(job), wake_one(job)
    for _ in range(2):  # The first run shows who takes the GIL.
        assert sampler.is_needed()
        tracks, gil, *_ = sampler.record(50, 0.3)
    main, worker, watchdog = tracks
    fit = "Trainer.fit" if minor >= 11 else "fit"
    assert (main.name, watchdog.name, worker.name[:5]) == ("MainThread", "watchdog", "pool_")
    assert (main.last[-1].function, main.last[-1].line) == (fit, line_of(SCRIPT, "# waits"))
    assert worker.thread == (native if minor >= 11 else pthread)
    assert (main.start, main.end) == pytest.approx((gil.start, gil.end), abs=0.002)
    holders = {(each.thread, each.name, each.stack[-1].name) for each in gil.holders}
    assert holders == {(worker.thread, worker.name, "serve")}
    assert sum(each.reads for each in gil.holders) == gil.reads == main.reads


def test_few_threads_are_left_to_py_spy(launch):
    job = launch(sys.executable, "-uc", "print('ready'); input()").ready()
    assert not sampler_of(job).is_needed()


def test_a_snapshot_names_the_line(launch):
    job = launch(sys.executable, script_path(SCRIPT)).ready()
    report = snapshot(job, seconds=2)
    assert report["hot_lines"][0]["location"]["line"] == line_of(SCRIPT, "# waits")


def test_a_dormant_thread_that_wakes_is_noticed_at_once(launch):
    job = launch(sys.executable, script_path(SCRIPT)).ready()
    probe = ProcessProbe(find_target(job.pid))
    for _ in range(2):
        probe.read([], (), {})
    native, _ = wake_one(job)

    def running():
        with open(f"/proc/{job.pid}/task/{native}/schedstat") as file:
            return int(file.read().split()[0]) / 1e9

    wait_until(lambda: running() > 0.2, "the thread to run")
    family = probe.read([], (native,), {})
    assert {each.id: each.running for each in family.processes[0].threads}[native] >= 0.2
    assert not family.never_waits
