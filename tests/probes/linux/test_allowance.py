"""Open files of real processes, and Slurm's limit through a stand-in for squeue.

tests/cluster/test_slurm.py asks a real one.
"""

import contextlib
import os
import resource
import sys
import time

import pytest

from tests.support.processes import wait_until
from trainmon.probes.linux import allowance, descriptors
from trainmon.probes.linux.target import Target
from trainmon.probes.ranks import time_limit
from trainmon.probes.ranks.time_limit import TimeLimitProbe

OPENS = (
    "import sys; kept = [open(sys.executable) for _ in range(int(sys.argv[1]))]; "
    "print(flush=True); sys.stdin.read()"
)


@pytest.fixture
def process(launch):
    return lambda files=0, **env: launch(sys.executable, "-Sc", OPENS, files, env=env).ready().pid


@pytest.mark.parametrize("is_stated", [True, False], ids=["this kernel", "before Linux 6.2"])
def test_the_trainer_and_the_fullest_worker_are_counted(process, monkeypatch, is_stated):
    if not is_stated:
        monkeypatch.setattr(descriptors, "_stated_count", lambda _: 0)
    trainer, *workers = process(40), process(), process(), process(100)
    resource.prlimit(trainer, resource.RLIMIT_NOFILE, (200, 300))
    probe = descriptors.DescriptorProbe(trainer)
    own, worker = [probe.read(workers) for _ in workers][-1]
    assert (own.count, own.soft_limit, own.hard_limit, own.newest) == (43, 200, 300, "files")
    assert (worker.pid, worker.count) == (workers[-1], 103)


def test_readings_are_sparse_until_a_count_moves(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(allowance, "now", lambda: clock[0])
    probe = allowance.AllowanceProbe(Target(os.getpid(), 0.0))
    probe.read(())
    clock[0] = 60.0
    probe.read(())
    assert not probe.is_due
    with contextlib.ExitStack() as files:
        for _ in range(40):
            files.enter_context(open(os.devnull))
        probe.read(())
    assert probe.is_due


@pytest.fixture
def squeue(tmp_path, monkeypatch):
    """Installs one that runs a line of shell. It returns the file that counts its calls."""
    time_limit._inquiry_about.cache_clear()
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def squeue(line):
        (tmp_path / "squeue").write_text(f"#!/bin/sh\necho >>{tmp_path}/calls\n{line}\n")
        (tmp_path / "squeue").chmod(0o755)
        return tmp_path / "calls"

    return squeue


def in_a_job(process, seconds=600):
    start = int(time.time())
    times = {"SLURM_JOB_START_TIME": str(start), "SLURM_JOB_END_TIME": str(start + seconds)}
    return TimeLimitProbe(process(SLURM_JOB_ID="7", **times)), start


def settled(probe):
    inquiry = time_limit._inquiry_about(probe.read().job)
    wait_until(lambda: inquiry.answer or inquiry.has_failed, "squeue to end")
    return probe.read()


@pytest.mark.parametrize(
    ("text", "left"), [("4:05", 245), ("1:00:05", 3605), ("2-00:01:00", 172860)]
)
def test_slurm_is_asked_once_for_all_ranks_and_overrules_the_variable(process, squeue, text, left):
    calls = squeue(f"echo '8|RUNNING|9:00'; echo '7|RUNNING|{text}'")
    (first, start), (second, _) = in_a_job(process), in_a_job(process)
    limit = settled(first)
    assert start <= limit.ends_at - left <= time.time() + 1
    assert (limit.confirmed, second.read(), calls.read_text()) == (True, limit, "\n")


@pytest.mark.parametrize(
    "line",
    ["echo '7|RUNNING|UNLIMITED'", "echo '7|CANCELLED|9:00'", "echo Invalid job id >&2; exit 1"],
)
def test_a_job_that_slurm_will_not_end_has_no_limit(process, squeue, line):
    squeue(line)
    assert settled(in_a_job(process)[0]).ends_at is None


@pytest.mark.parametrize("line", ["exit 1", "echo nonsense", "exec sleep 600"])
def test_the_variable_stands_in_when_slurm_does_not_answer(process, squeue, monkeypatch, line):
    monkeypatch.setattr(time_limit, "_PATIENCE", 0.2)
    squeue(line)
    probe, start = in_a_job(process)
    assert settled(probe) == ("7", start + 600, False)


def test_a_year_in_the_variable_is_no_limit(process, squeue):
    squeue("exit 1")
    assert settled(in_a_job(process, 365 * 86400)[0]).ends_at is None
