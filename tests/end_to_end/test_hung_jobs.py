"""Real jobs that stop making progress. They share one wait, as a hang takes 10 s to tell."""

import json
import signal
import subprocess

import pytest

from tests.support.evidence import judged
from tests.support.processes import TRAINMON

pytestmark = pytest.mark.parallel

PIPE = """\
import os
reader, writer = os.pipe()
print(flush=True)
os.write(writer, bytes(1 << 24))
"""
FORKED_LOCK = """\
import threading, torch
lock = threading.Lock()
class Items(torch.utils.data.Dataset):
    def __len__(self): return 99
    def __getitem__(self, index):
        with lock:
            return index
with lock:
    batches = iter(torch.utils.data.DataLoader(Items(), num_workers=2))
print(flush=True)
next(batches)
"""
COMPUTING = "print(flush=True)\nwhile True: sum(range(10**6))\n"


def test_hangs_are_told_from_work_on_one_line(start, tmp_path):
    jobs = []
    for name, source in (("pipe", PIPE), ("forked", FORKED_LOCK), ("sums", COMPUTING)):
        (tmp_path / f"{name}.py").write_text(source)
        jobs.append(start(tmp_path / f"{name}.py"))
    command = [*TRAINMON, "snapshot", "--format", "json", "--duration", "14"]
    monitors = [subprocess.Popen([*command, str(job.pid)], stdout=subprocess.PIPE) for job in jobs]
    pipe, forked, sums = (json.loads(monitor.communicate()[0]) for monitor in monitors)

    assert (pipe["verdict"], pipe["phases"]) == ("blocked", None)
    assert "(descriptor 4), which is full, at pipe.py:4" in pipe["summary"]
    assert forked["verdict"] == "loader_hang"
    assert "which waits for a lock, a queue or another thread, at forked.py:6" in forked["summary"]
    assert (sums["verdict"], sums["hot_lines"][0]["location"]["line"]) == ("unknown", 2)


def test_a_stopped_job_is_blocked(start, tmp_path):
    (tmp_path / "sums.py").write_text(COMPUTING)
    job = start(tmp_path / "sums.py")
    job.process.send_signal(signal.SIGSTOP)

    report = judged(job, samples=0)
    assert report["verdict"] == "blocked"
    assert f"kill -CONT {job.pid}" in report["findings"][0]["advice"][0]
