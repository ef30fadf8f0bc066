import json
import os
import signal
import sys

import pytest

from tests.support.processes import (
    TRAINMON,
    collectors,
    line_of,
    running,
    script_path,
    trainmon,
    wait_until,
)
from tests.support.recordings import report_once
from trainmon.schema.report import HANGS

pytestmark = pytest.mark.skipif(os.geteuid(), reason="the nodes' namespaces need root")
SCRIPT = script_path("ranks.py")


@pytest.fixture
def submit(cluster):
    jobs = []

    def submit(command, ranks):
        script = (
            f"export MASTER_ADDR={cluster.master_address} MASTER_PORT={29500 + len(jobs)}\n"
            f"export GLOO_SOCKET_IFNAME={cluster.interface} CUDA_VISIBLE_DEVICES=\n"
            f"exec srun {command} 2>/dev/null"
        )
        jobs.append(job := cluster.submit(script, "--nodes=2"))
        wait_until(lambda: len(cluster.output(job).splitlines()) >= ranks, "the ranks to step")
        return job

    yield submit
    for job in jobs:
        cluster.cancel(job)


def snapshot(cluster, job, seconds, **variables):
    arguments = "--slurm", job, "--duration", seconds, "--format=json"
    done = trainmon("snapshot", *arguments, env=cluster.env | variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_straggler_of_two_nodes_with_different_clocks_beside_another_job(cluster, submit):
    job, other = (submit(f"{sys.executable} {SCRIPT} slow", 2) for _ in range(2))
    report = snapshot(cluster, job, 6, SLURM_LABELIO="1")
    finding = report["findings"][0]
    assert (finding["kind"], finding["rank"]) == ("straggler", 1)
    assert finding["location"]["line"] == line_of(SCRIPT, "# slow")
    pids = dict(map(int, line.split()) for line in cluster.output(job).splitlines())
    assert [(r["node"], r["pid"]) for r in report["ranks"]] == [("n1", pids[0]), ("n2", pids[1])]
    assert report["notes"] == []
    assert (cluster.state(job), cluster.state(other)) == ("RUNNING", "RUNNING")
    assert "DerivedExitCode=0:0" in cluster.run("scontrol", "-d", "show", "job", job)


def test_torchrun_on_each_node_and_nothing_stays_behind_when_we_are_killed(
    cluster, submit, tmp_path
):
    meeting = f"--nnodes=2 --node-rank=$SLURM_NODEID --master-addr={cluster.master_address}"
    launcher = f"{sys.executable} -m torch.distributed.run {meeting} --nproc-per-node=2"
    job, path = submit(f"sh -c '{launcher} {SCRIPT}'", 4), tmp_path / "job.tmon"
    steps = cluster.steps(job)
    (cluster.folder / "branch").touch()
    command = [*TRAINMON, "record", "--slurm", job, "-o", path]
    with running(command, env=os.environ | cluster.env) as recorder:
        report = report_once(path, lambda report: report.verdict in HANGS)
        assert report.verdict == "rank_desync"
        recorder.send_signal(signal.SIGKILL)
    (cluster.folder / "branch").unlink()
    assert ": rank 3 in barrier at ranks.py" in report.summary
    assert "; ranks 0-2 in backward at ranks.py" in report.summary
    wait_until(lambda: not collectors() and cluster.steps(job) == steps, "our steps to end")
    assert cluster.state(job) == "RUNNING"
    assert "DerivedExitCode=0:0" in cluster.run("scontrol", "-d", "show", "job", job)


def test_a_job_that_does_not_run_gets_one_error(cluster):
    pending = cluster.run("sbatch", "--parsable", "--hold", "--wrap", "true").strip()
    for job, reason in ((pending, "is pending, not running"), ("999", "Invalid job id")):
        done = trainmon("attach", "--slurm", job, env=cluster.env)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert reason in done.stderr
