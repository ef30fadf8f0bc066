"""A job from the queue to its end, under `record --slurm` and under `run -- srun`."""

import contextlib
import os
import re
import shlex
import subprocess
import sys

import pytest

from tests.support.processes import TRAINMON, line_of, running, script_path, trainmon, wait_until
from tests.support.recordings import report_once
from trainmon.replay.files import load_report

pytestmark = pytest.mark.skipif(os.geteuid(), reason="the nodes' namespaces need root")
SCRIPT = script_path("ranks.py")
RANKS = f"{sys.executable} {SCRIPT} slow"
IDLE = (
    f"{sys.executable} -c 'import signal, time; signal.signal(signal.SIGUSR1, signal.SIG_IGN); "
    "import torch; time.sleep(600)'"
)
# What proctrack/cgroup does once the script's shell has died. This cluster loses track of orphans.
AS_WITH_CGROUPS = """
below() { for pid in $(pgrep -P "$1"); do echo "$pid"; below "$pid"; done; }
trap 'kill -KILL $(below $$) $$' TERM
"""


@pytest.fixture
def queue(cluster):
    jobs = []

    def queue(script, *options):
        meeting = f"MASTER_ADDR={cluster.master_address} MASTER_PORT=29600"
        script = f"#!/bin/sh\nexport {meeting} GLOO_SOCKET_IFNAME={cluster.interface}\n{script}\n"
        jobs.append(cluster.run("sbatch", "--parsable", *options, stdin=script).strip())
        return jobs[-1]

    yield queue
    for job in jobs:
        cluster.cancel(job)
    (cluster.folder / "fail").unlink(missing_ok=True)


@contextlib.contextmanager
def recording(cluster, job, path):
    command = [*TRAINMON, "record", "--slurm", job, "-o", path]
    with running(command, env=os.environ | cluster.env, stderr=subprocess.PIPE, text=True) as it:
        yield it


def under_run(path, command):
    return f"{shlex.join(TRAINMON)} run -o {path} -- srun {command}"


def until_recorded(path):
    wait = f"while not (os.path.exists({str(path)!r}) and os.path.getsize({str(path)!r}))"
    return shlex.join([sys.executable, "-c", f"import os, time, torch\n{wait}: time.sleep(0.1)"])


def shown(cluster, job, field):
    return re.search(rf"\b{field}=(\S+)", cluster.run("scontrol", "-d", "show", "job", job))[1]


def test_a_held_job_is_recorded_through_a_warning_and_a_requeue(cluster, queue, tmp_path):
    job, path = queue(f"srun {IDLE}", "--hold", "--nodelist=n1"), tmp_path / "job.tmon"
    with recording(cluster, job, path) as recorder:
        assert f"Slurm job {job} is pending (JobHeldUser)" in recorder.stderr.readline()
        cluster.run("scontrol", "release", job)
        first = report_once(path, lambda report: report.processes).processes[0].pid
        assert "trainmon" not in cluster.run("squeue", "-h", f"--steps={job}.0", "-o", "%j")
        cluster.run("scancel", "--signal=USR1", job)
        since = load_report(path).window.seconds
        later = report_once(path, lambda report: report.window.seconds > since + 2)
        assert "No readings" not in str(later.notes)
        assert shown(cluster, job, "DerivedExitCode") == "0:0"

        cluster.run("scontrol", "requeuehold", job)
        report_once(path, lambda report: "requeued" in str(report.notes))
        wait_until(lambda: cluster.state(job) == "PENDING", "the nodes to be free")
        cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now")
        cluster.run("scontrol", "release", job)
        live = report_once(path, lambda report: report.nodes and report.nodes[0].state == "live")
        # The new trainer's stacks come a little after its first readings.
        report_once(path, lambda report: report.window.seconds > live.window.seconds + 4)
        cluster.cancel(job)
        said = recorder.stderr.read()
    report = load_report(path)
    assert (recorder.returncode, report.ending.slurm_state) == (0, "CANCELLED"), said
    assert report.ending.last_stacks[0].pid != first
    assert (said.count("Slurm requeued the job"), report.verdict != "crashed") == (1, True)


def test_a_job_that_records_itself_does_not_wait_for_its_own_end(cluster, queue, tmp_path):
    path, brief = tmp_path / "job.tmon", until_recorded(tmp_path / "job.tmon")
    record = f"{shlex.join(TRAINMON)} record --slurm $SLURM_JOB_ID -o {path}"
    job = queue(f"srun {brief} &\n{record} &\nwait")
    wait_until(lambda: cluster.state(job) == "COMPLETED", "the job to end")
    assert load_report(path).window.job_ended


def test_run_outside_a_job_gives_each_srun_of_a_script_its_file(cluster, tmp_path):
    paths = tmp_path / "job.tmon", tmp_path / "job-2.tmon"
    script = "; ".join(["srun true", *(f"srun {until_recorded(each)}" for each in paths), "exit 5"])
    done = trainmon("run", "-o", paths[0], "--", "sh", "-c", script, env=cluster.env)
    assert (done.returncode, done.stdout) == (5, "")
    first, second = (int(load_report(each).job.slurm_job) for each in paths)
    assert second == first + 1


@pytest.mark.parametrize(
    ("state", "is_a_crash"), [("PREEMPTED", False), ("TIMEOUT", True), ("NODE_FAIL", True)]
)
def test_slurms_reason_for_the_end(cluster, queue, tmp_path, state, is_a_crash):
    """Only one of its nodes has a trainer."""
    job = queue(f"srun -N1 -n1 -w n1 {IDLE}", "--nodes=2", "--no-requeue", "--time=10")
    path = tmp_path / "job.tmon"
    with recording(cluster, job, path) as recorder:
        report_once(path, lambda report: report.processes)
        if state == "PREEMPTED":
            queue("true", "--partition=urgent", "--nodes=2", "--exclusive")
        elif state == "TIMEOUT":
            cluster.run("scontrol", "update", f"JobId={job}", "EndTime=now+2")
        else:
            cluster.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=test")
            cluster.run("scontrol", "update", "NodeName=n2", "State=RESUME")
        said = recorder.stderr.read()
    report = load_report(path)
    assert (recorder.returncode, report.ending.slurm_state) == (0, state), said
    assert (report.verdict == "crashed", state in said) == (is_a_crash, True)


def test_run_records_every_rank_of_srun_and_leaves_the_job_as_it_is(cluster, queue, tmp_path):
    path = tmp_path / "job.tmon"
    beside = f"srun --overlap -N1 -n1 -w n2 {IDLE} &"
    job = queue(f"{beside}\n{under_run(path, RANKS)}", "--nodes=2", "--gpus=4", "--error=err")
    report = report_once(path, lambda report: len(report.ranks) == 2 and report.steps)
    (cluster.folder / "fail").touch()
    wait_until(lambda: cluster.state(job) == "FAILED", "the job to end")
    pids = dict(map(int, line.split()) for line in cluster.output(job).splitlines())
    assert [(row.node, row.pid) for row in report.ranks] == [("n1", pids[0]), ("n2", pids[1])]
    assert shown(cluster, job, "ExitCode") == "1:0"
    report = load_report(path)
    crash = report.findings[0]
    assert (crash.kind, crash.rank, crash.location.line) == (
        "crashed",
        1,
        line_of(SCRIPT, "# fail"),
    )
    assert (report.job.slurm_job, report.ending.exit_status) == (job, 1)
    assert f"Saved {path}" in (cluster.folder / "err").read_text()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "script", ["exec RUN", f"{AS_WITH_CGROUPS}RUN & wait"], ids=["exec", "killed"]
)
def test_run_records_why_slurm_ended_an_arrays_task(cluster, queue, tmp_path, script):
    path = tmp_path / "job.tmon"
    job = queue(script.replace("RUN", under_run(path, IDLE)), "--array=3", "--nodelist=n1")
    report_once(path, lambda report: report.processes)
    cluster.cancel(job)
    report = load_report(path)
    assert (report.job.slurm_job, report.ending.slurm_state) == (f"{job}_3", "CANCELLED")
    assert report.verdict != "crashed"
    assert not report.damage
    assert ("Saved" in cluster.output(f"{job}_3")) == script.startswith("exec")
