"""`!trainmon` in a cell of a real kernel."""

import shlex
import sys

import pytest

from tests.support.kernel import kernel_in
from tests.support.processes import TRAINMON
from trainmon.demo.scenarios import RECORDING


@pytest.mark.live
def test_attach_and_report_print_a_report_and_no_escapes(tmp_path, launch):
    job = launch(sys.executable, "-c", "import time; print('up', flush=True); time.sleep(300)")
    job.ready()
    command, attached = f"!{shlex.join(TRAINMON)}", ""
    with kernel_in(tmp_path) as kernel:
        for text in kernel.output(f"{command} attach {job.pid}"):
            attached += text
            if "Watching" in attached:
                job.process.kill()  # That spares the rest of the watch.
        reported = "".join(kernel.output(f"{command} report {RECORDING}"))
    assert (f"PID {job.pid}" in attached, "\nWatched " in attached) == (True, True)
    assert "\x1b" not in attached + reported
    assert reported.startswith("slow_workers: ")  # A cell shows its beginning.
