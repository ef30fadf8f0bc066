"""Reads a real process of each version of Python that this machine has."""

import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from tests.support.processes import Job, line_of, script_path, wait_until
from trainmon.probes.cpython.frames import Frames, Scope
from trainmon.probes.cpython.interpreter import find_interpreter
from trainmon.probes.cpython.layouts import LAYOUTS
from trainmon.probes.cpython.memory import Unreadable
from trainmon.probes.linux.target import find_target
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.stacks.pyspy import find_binary
from trainmon.probes.training.counters import Counters
from trainmon.probes.training.iterators import Iterators
from trainmon.probes.training.tensors import Tensors

SCRIPT = "odd_objects.py"


def python_of(minor):
    if sys.version_info.minor == minor:
        return sys.executable
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    name = f"python3.{minor}"
    installed = *pyenv.glob(f"versions/*[0-9]/bin/{name}"), *Path("/opt").glob(f"*/bin/{name}")
    for each in (*installed, name):
        # A pyenv shim is on the path even for a version that it will not run.
        path = shutil.which(each)
        if path and not subprocess.run([path, "-c", ""], capture_output=True).returncode:
            return path
    return pytest.skip(f"No Python 3.{minor} here")


@pytest.fixture(scope="module", params=LAYOUTS, ids="3.{}".format)
def job(request, tmp_path_factory):
    job = Job([python_of(request.param), script_path(SCRIPT)], tmp_path_factory.mktemp("job"), {})
    state = Path(f"/proc/{job.pid}/stat")
    try:
        job.ready()
        wait_until(lambda: ") S " in state.read_text(), "the job to wait")
        yield job
    finally:
        job.end()


@pytest.fixture
def frames(job):
    return Frames(find_interpreter(job.pid).objects)


@pytest.fixture
def stack(job, frames):
    return frames.of_thread(find_interpreter(job.pid).threads()[0])


@pytest.fixture
def module(frames, stack):
    return Scope(frames.objects, *stack[0])


def test_numbers_are_read_however_an_instance_stores_them(module):
    for owner in ("plain", "opened", "edited.late"):
        names = ("small", "large", "negative", "flag", "huge", "text", "absent")
        values = [module.number(f"{owner}.{name}") for name in names]
        assert values == [7, 2**40 + 3, -300, 1, None, None, None]
    paths = ("edited.small", "crowded.n299", "slotted.small", "absent.small", "sys.maxunicode")
    assert list(map(module.number, paths)) == [None, 1299, None, None, 0x10FFFF]


def test_containers_and_text(module, frames):
    objects = frames.objects
    texts = map(objects.text, objects.items(module.variable("texts"), 9))
    assert list(texts) == ["ascii", "caf\xe9", "\u4e2d", "\U0001f600"]
    assert objects.number(lambda: objects.item(module.variable("mixed"), "key")) == 3


def test_an_empty_dict_has_no_items(module, frames):
    assert frames.objects.item(module.variable("empty"), "key") == 0
    assert frames.objects.attributes(module.variable("bare"), 9) == []
    assert module.number("bare.n1") is None


def test_an_ended_generator_has_no_frame(module, frames):
    assert frames.of_generator(module.variable("ended")) is None


def test_a_thread_is_read_as_py_spy_reads_it(job, frames):
    dump = [find_binary(), "dump", "--nonblocking", "--json", "--full-filenames", "--pid"]
    [theirs] = json.loads(subprocess.check_output([*dump, str(job.pid)]))
    interpreter = find_interpreter(job.pid)
    [thread] = interpreter.threads()
    ours = [(code.file, code.qualified_name, line) for code, line in frames.lines_of_thread(thread)]
    assert ours[::-1] == [(f["filename"], f["name"], f["line"]) for f in theirs["frames"]]
    assert interpreter.thread_id(thread) == (theirs["os_thread_id"] or theirs["thread_id"])
    assert interpreter.gil() == (thread, False)


def test_each_loop_gives_its_position_and_nothing_else_leaves(job, frames, stack):
    reader = Counters(frames, SourceReader(find_target(job.pid)), Tensors(frames.objects))
    counters = reader.of_stack(stack, True).counters
    expected = {
        ("module", ""): (2, 3),
        ("module", "steps"): (2, None),
        ("list", ""): (2, 3),
        ("tuple", ""): (3, 4),
        ("range", ""): (2, 7),
        ("enumerate", ""): (2, None),
        ("zip", ""): (2, 4),
        ("generator", ""): (3, 10),
        ("islice", ""): (2, 9),
        ("while", "tally"): (5001, None),
        ("comprehension", ""): (1, 12),
    }
    assert {(each.line, each.name): (each.value, each.length) for each in counters} == {
        (line_of(SCRIPT, f"# {loop}"), name): value for (loop, name), value in expected.items()
    }
    assert b"S3CRET" not in msgspec.json.encode(counters)


def test_any_address_gives_an_answer_or_a_refusal(job, frames, module):
    objects, rng = frames.objects, random.Random(0)
    iterators = Iterators(frames, lambda *_: None)
    near = (module.variable("plain") + 8 * rng.randrange(-4000, 4000) for _ in range(300))
    readers = (
        objects.text,
        frames.of_thread,
        frames.of_generator,
        iterators.position,
        iterators.loaders_behind,
        lambda address: objects.number_at(address, "a.b"),
        lambda address: objects.attributes(address, 9),
        lambda address: objects.items(address, 9),
    )
    for address in (0, 1, -8, 1 << 62, *near):
        for read in readers:
            with suppress(Unreadable):
                read(address)


def test_another_program_has_no_interpreter(launch):
    job = launch("sh", "-c", "echo ready; read line").ready()
    assert find_interpreter(job.pid) is None
