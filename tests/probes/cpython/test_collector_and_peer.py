import sys

import pytest

from tests.probes.cpython.test_objects import python_of
from tests.support.processes import script_path, wait_until
from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.interpreter import find_interpreter
from trainmon.probes.cpython.layouts import LAYOUTS
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import find_target
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.counters import Counters
from trainmon.probes.training.requests import Requests
from trainmon.probes.training.tensors import Tensors

SCRIPT = script_path("retrying.py")


@pytest.mark.parametrize("minor", LAYOUTS, ids="3.{}".format)
def test_an_automatic_collection_shows(launch, minor):
    job = launch(python_of(minor), SCRIPT, "collect").ready()
    interpreter = find_interpreter(job.pid)
    assert not interpreter.is_collecting()
    job.process.stdin.write(b"\n")
    job.process.stdin.flush()
    wait_until(lambda: len(job.output()) == 2, "the finalizer")
    assert interpreter.is_collecting()


@pytest.mark.parametrize(
    ("target", "peer"),
    [
        ("tracker.example:5000", "tracker.example:5000"),
        ("https://me:S3CRET@tracker.example/runs?key=S3CRET", "tracker.example:443"),
        ("https://x9f3kq81zz07a.hooks.example/", "\N{HORIZONTAL ELLIPSIS}.hooks.example:443"),
        ("http://[::1]:8080/", "[::1]:8080"),
        ("https://secret/more@tracker.example/", None),
        ("/data/secret", None),
    ],
)
def test_only_the_host_and_port_of_a_peer_leave(launch, target, peer):
    job = launch(sys.executable, SCRIPT, target).ready()
    wait_until(lambda: procfs.stat(job.pid).state == "S", "the job to wait")
    interpreter = find_interpreter(job.pid)
    frames = Frames(objects := interpreter.objects)
    counters = Counters(frames, SourceReader(find_target(job.pid)), Tensors(objects))
    loops = counters.of_stack(frames.of_thread(interpreter.threads()[0]), True)
    assert Requests(objects).peer(loops.requesting) == peer
