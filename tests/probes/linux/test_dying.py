"""A reading of a process that is exiting changes no fact about the job."""

import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.processes import wait_until
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import find_target
from trainmon.schema.model_reading import ModelReading
from trainmon.schema.tick import Limits, Runtime

HOLDS_MEMORY = "import os; held = b'x' * (300 << 20); print(flush=True); input(); os._exit(0)"


def test_a_process_that_has_lost_its_memory_is_not_alive():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDS_MEMORY], **pipes) as process:
        process.stdout.readline()
        target = find_target(process.pid)
        assert target.alive()
        os.write(process.stdin.fileno(), b"\n")
        # Freeing the pages takes a while, and only then is it a zombie.
        wait_until(lambda: not procfs.read(f"/proc/{process.pid}/maps"), "the exit", every=0)
        assert not target.alive()
        assert procfs.mapped_files(process.pid) is None


@pytest.mark.parametrize(
    ("runtime", "memory"),
    [
        (Runtime(False, False, False), 1 << 30),
        (Runtime(False, False, False), 0),
        (Runtime(False, False, False, python_version="3.11"), 0),
        (Runtime(None, None, None), 0),
    ],
    ids=["lost between two files", "empty", "cut off", "refused"],
)
def test_a_recording_that_ends_in_such_a_reading_keeps_its_facts(runtime, memory):
    ticks = t.job(
        t.STARVED,
        workers=1,
        runtime=Runtime(True, False, True, python_version="3.11", torch_version="2.13.0"),
        limits=Limits(None, 8 << 30, 1 << 26, "slurm", 31 << 28, 0),
        model=ModelReading(name="Net", parameters=5),
    )
    whole, last = t.report_of(ticks), ticks[-1]
    assert t.kinds(whole) == ["slow_workers", "memory_pressure"]
    ticks[-1] = replace(
        last,
        runtime=runtime,
        limits=Limits(None, None, None, None),
        model=ModelReading(name="Net", unreadable=("tensors", "flags")),
        processes=(replace(last.trainer, memory=memory), *last.workers),
    )
    assert t.report_of(ticks) == whole
