"""Names the frames of a real kernel, which waits inside functions from cells of every sort."""

import pytest

from tests.support.kernel import kernel_in
from tests.support.processes import wait_until
from trainmon.probes.cpython.frames import Frames
from trainmon.probes.cpython.interpreter import find_interpreter
from trainmon.probes.source.named_frames import NamedFrames
from trainmon.probes.source.notebook import Notebook
from trainmon.schema.samples import Frame

pytestmark = pytest.mark.live

WAIT = "import os\ndef wait():\n    os.mkdir('waits'); os.read(os.pipe()[0], 1)"
CELLS = [
    WAIT,
    "%%capture\ndef captured():\n    wait()",
    "%%time\nclass Used:\n    def forward(self):\n        captured()",
    "%%time\nclass Unused:\n    def forward(self):\n        pass",
    WAIT,
    "%%time\n\n!true\nfor step in range(3):\n    Used().forward()",
]
STACK = [
    ("Cell In[6]", 1, ""),
    ("Cell In[6]", 5, "Used().forward()"),
    ("Cell In[3]", 4, "captured()"),
    ("Cell In[2]", 3, "wait()"),
    ("Cell In[5]", 3, "os.mkdir('waits'); os.read(os.pipe()[0], 1)"),
]


@pytest.fixture(scope="module")
def pid(tmp_path_factory):
    with kernel_in(folder := tmp_path_factory.mktemp("kernel")) as kernel:
        for cell in CELLS:
            kernel.start(cell)
        wait_until((folder / "waits").exists, "the last cell to wait")
        yield kernel.pid


def stack_by(frames, interpreter):
    lines = frames.lines_of_thread(interpreter.threads()[0])
    return tuple(Frame(code.file, line, code.qualified_name) for code, line in lines)


def raw_stack(pid):
    interpreter = find_interpreter(pid)
    return stack_by(Frames(interpreter.objects), interpreter)


def test_each_line_is_named_by_its_cell_and_has_that_cells_text(pid):
    notebook = Notebook.of_process(pid)
    own = [each for each in notebook.named(raw_stack(pid)) if each.file.startswith("Cell")]
    texts = [notebook.source(each.file).split("\n")[each.line - 1].strip() for each in own]
    assert [(f.file, f.line, text) for f, text in zip(own, texts, strict=True)] == STACK


def test_loops_are_read_under_the_same_names_as_the_samples_have(pid):
    named, interpreter = Notebook.of_process(pid).named(raw_stack(pid)), find_interpreter(pid)
    assert stack_by(NamedFrames(interpreter), interpreter) == named


def test_a_bare_name_that_fits_two_timed_cells_is_not_guessed(pid):
    stack = (Frame("<timed exec>", 3, "forward"),)
    assert Notebook.of_process(pid).named(stack) == stack


def test_a_time_line_is_not_taken_for_the_body_of_a_timed_cell(pid):
    cell = next(each for each in reversed(raw_stack(pid)) if each.name == "wait")
    timed_line = Frame("<timed exec>", 1, "<module>")
    assert Notebook.of_process(pid).named((cell, timed_line))[1] == timed_line
