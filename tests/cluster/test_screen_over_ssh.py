"""The screen in tmux, through a real ssh."""

import shlex

from tests.support.processes import TRAINMON, wait_until
from tests.support.recordings import report_once
from tests.support.terminal import Terminal


def test_resizing_copying_and_a_dropped_connection(server, start, tmp_path):
    job, path = start("photos.py"), tmp_path / "job.tmon"
    remote = shlex.join(
        ["env", "LC_ALL=C.UTF-8", *TRAINMON, "attach", str(job.pid), "--record", str(path)]
    )
    terminal = Terminal(tmp_path, ["ssh", "-t", "node1", remote], env=server.env)
    try:
        assert "A worker's stacks" not in terminal.wait_for("GaussianBlur takes")
        terminal.resize(200, 60)
        terminal.wait_for("A worker's stacks")
        terminal.resize(80, 24)
        terminal.press("2")
        terminal.wait_for("What to do")
        terminal.press("c")
        assert wait_until(terminal.clipboard, "the copy").startswith("## Slow DataLoader workers")
        server.drop("node1")
        terminal.wait_for("exit status 255")
    finally:
        terminal.close()
    report = report_once(path, lambda report: all("Not measured" in each for each in report.notes))
    assert (report.verdict, job.process.poll()) == ("slow_workers", None)
