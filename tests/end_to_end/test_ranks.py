"""Real jobs of several ranks, over gloo."""

import os
import signal
import sys
from types import SimpleNamespace

import psutil
import pytest

from tests.support.evidence import judged
from tests.support.processes import (
    TRAINMON,
    line_of,
    running,
    script_path,
    snapshot,
    wait_until,
)
from tests.support.recordings import report_once
from tests.support.torchrun import free_port, torchrun_arguments
from trainmon.schema.report import HANGS

SCRIPT = script_path("ranks.py")


def labels(pid):
    report = snapshot(SimpleNamespace(pid=pid), seconds=0.3)
    return {row["rank"]: [row["pid"], *row["workers"]] for row in report["ranks"]}


def test_a_straggler_then_a_restart_then_a_desync(launch, tmp_path):
    """One job for all of it, since starting one takes longer than any of the checks."""
    job = launch(
        sys.executable, *torchrun_arguments(2, "--max-restarts=1"), SCRIPT, "slow", "workers"
    )
    ranks = job.ranks(2)
    assert labels(ranks[0][0]) == labels(ranks[1][1]) == ranks

    report = judged(job, seconds=4)
    first = report["findings"][0]
    assert (first["kind"], first["rank"], report["rank"]) == ("straggler", 1, 1)
    assert first["location"]["line"] == line_of(SCRIPT, "# slow")
    assert report["ranks"][0]["waiting"] > 0.5 > report["ranks"][1]["waiting"]

    path = tmp_path / "job.tmon"
    with running([*TRAINMON, "record", str(ranks[0][0]), "-o", path]) as recorder:
        report_once(path, lambda report: report.ranks)
        os.kill(ranks[1][0], signal.SIGKILL)
        new = [pids[0] for pids in job.ranks(4).values()]
        report_once(path, lambda report: [row.pid for row in report.ranks] == new)
        (job.folder / "branch").touch()
        report = report_once(path, lambda report: report.verdict in HANGS)
        job.end()
    assert report.verdict == "rank_desync"
    assert report.summary.endswith(
        f"rank 1 in barrier at ranks.py:{line_of(SCRIPT, '# branch')}; "
        f"rank 0 in backward at ranks.py:{line_of(SCRIPT, '# backward')}."
    )
    assert any("restarted 1 time" in note for note in report.notes)
    assert recorder.returncode == 0


@pytest.mark.parallel
def test_spawned_ranks_and_a_shells_stay_apart(launch):
    each = f"RANK=$r {sys.executable} {SCRIPT} slow"
    meeting = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    shell = launch("sh", "-c", f"for r in 1 0; do {each} & done; wait", env=meeting)
    spawned = launch(sys.executable, SCRIPT, "spawn", "slow")
    for job in (shell, spawned):
        ranks = job.ranks(2)
        assert labels(job.pid) == labels(ranks[1][0]) == ranks


@pytest.mark.parallel
def test_a_rank_that_never_came_is_a_hang_in_the_rendezvous(launch):
    meeting = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    job = launch(sys.executable, SCRIPT, env={**meeting, "RANK": "0"})
    wait_until(psutil.Process(job.pid).net_connections, "it to open its store")

    report = judged(job, samples=0)
    assert report["verdict"] == "comm_hang"
    assert "in init_process_group" in report["summary"]
    assert "no process of rank 1 is seen" in report["summary"]
