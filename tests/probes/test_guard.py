import os
import threading

import pytest

from tests.support.processes import wait_until
from trainmon.probes.clock import now
from trainmon.probes.guard import Guarded, Repeated, Unavailable
from trainmon.probes.linux.refusal import failure
from trainmon.probes.stacks.pyspy import Run
from trainmon.probes.stacks.traces import gil_of
from trainmon.torn import TornStacks


def test_a_failure_becomes_a_reason():
    guard = Guarded("the disks")
    guard.ask(lambda: 1 / 0)
    with pytest.raises(Unavailable, match="Reading the disks failed: ZeroDivisionError"):
        guard.answer(now() + 60)


def test_a_hung_probe_is_not_asked_again_and_its_late_answer_is_dropped():
    guard, release, asked = Guarded("the disks"), threading.Event(), []
    for read in (release.wait, lambda: asked.append(1)):
        guard.ask(read)
        with pytest.raises(Unavailable, match="has not answered"):
            guard.answer(now())
    release.set()

    def fresh_answer():
        guard.ask(lambda: "fresh")
        try:
            return guard.answer(now() + 60)
        except Unavailable:
            return None

    assert wait_until(fresh_answer, "the probe to recover") == "fresh"
    assert not asked


@pytest.mark.parametrize(
    "output",
    [
        b"",
        b"{\xff",
        b'{"profiles": 3}',
        b'{"profiles": [{"name": "Thread 1", "samples": [[5]]}], "shared": {"frames": []}}',
    ],
)
def test_garbage_from_py_spy_is_no_profile(output):
    run = Run(1, output, "", 0.0, 0.0, 1.0, 0.0, 0.0, None, False)
    assert gil_of(run, TornStacks(1)) is None


@pytest.mark.parametrize(("said", "denied"), [("Permission denied", True), ("Oops", False)])
def test_a_lack_of_permission_is_told_from_other_failures(said, denied):
    def step():
        raise failure(os.getpid(), said)

    probe = Repeated("stacks", step, stop := threading.Event())
    wait_until(lambda: probe.problem, "the probe to fail")
    stop.set()
    assert probe.denied is denied
