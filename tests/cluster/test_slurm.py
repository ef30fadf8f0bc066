import json
import os
import signal
import sys
import time

import psutil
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
from trainmon.probes.ranks import time_limit
from trainmon.replay.files import load_report
from trainmon.schema.report import HANGS
from trainmon.sources.routes import Request
from trainmon.sources.slurm import slurm_routes

pytestmark = pytest.mark.skipif(os.geteuid(), reason="the nodes' namespaces need root")
SCRIPT = script_path("ranks.py")


@pytest.fixture
def submit(cluster):
    jobs = []

    def submit(command, ranks, options=("--nodes=2",)):
        script = (
            f"export MASTER_ADDR={cluster.master_address} MASTER_PORT={29500 + len(jobs)}\n"
            f"export GLOO_SOCKET_IFNAME={cluster.interface} CUDA_VISIBLE_DEVICES=\n"
            f"exec srun {command} 2>/dev/null"
        )
        jobs.append(job := cluster.submit(script, *options))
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
    assert (report["notes"], report["job"]["slurm_job"]) == ([], job)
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


@pytest.mark.parametrize(
    ("options", "gpus"),
    [
        ("--gpus=16", [8, 8]),
        ("--gpus=11", [8, 3]),
        ("--ntasks=9 --gpus-per-task=1", [8, 1]),
        ("--ntasks-per-node=4 --gpus-per-task=1 --mem-per-gpu=100", [4, 4]),
        ("--gres=gpu:a100:2", [2, 2]),
    ],
)
def test_our_step_gets_all_of_the_jobs_gpus_on_its_node(cluster, monkeypatch, options, gpus):
    job = cluster.submit("srun sleep 600", "--nodes=2", *options.split())
    try:
        wait_until(lambda: f"{job}.0" in cluster.steps(job), "the job's step")
        for name, value in cluster.env.items():
            monkeypatch.setenv(name, value)
        commands = (route.attempts[0] for route in slurm_routes(job, Request(None, None, False)))
        steps = (command[: command.index("sh")] for command in commands)
        seen = [cluster.run(*step, "printenv", "SLURM_STEP_GPUS") for step in steps]
        assert [len(each.split(",")) for each in seen] == gpus
    finally:
        cluster.cancel(job)


def test_a_heterogeneous_job_as_a_whole_and_by_component(cluster, submit):
    task = f"{sys.executable} {SCRIPT}"
    parts = ("--nodelist=n1", "--gpus=1", ":", "--nodelist=n2", "--gpus=2")
    job = submit(f"{task} : {task}", 2, parts)
    for name, nodes in ((job, ["n1", "n2"]), (f"{job}+0", ["n1"]), (f"{job}+1", ["n2"])):
        assert [row["node"] for row in snapshot(cluster, name, 1)["ranks"]] == nodes


WIPED = (
    f"env -i {sys.executable} -c "
    "'import os, time, torch; print(os.getpid(), flush=True); time.sleep(600)'"
)


def test_a_job_without_its_variables_is_found_and_its_cancellation_is_no_loss(
    cluster, submit, tmp_path
):
    job, _other = (submit(WIPED, 1, ("--nodelist=n1", "--gpus=2")) for _ in range(2))
    path = tmp_path / "job.tmon"
    with running(
        [*TRAINMON, "record", "--slurm", job, "-o", path], env=os.environ | cluster.env
    ) as recorder:
        assert report_once(path, lambda report: report.nodes).job.pid == int(cluster.output(job))
        cluster.cancel(job)
    report = load_report(path)
    assert (recorder.returncode, report.window.job_ended) == (0, True)
    assert (report.job.slurm_job, report.ending.slurm_state) == (job, "CANCELLED")
    assert not any("No readings" in note for note in report.notes)


@pytest.mark.parametrize("version", ["20.02.7", "21.08.8"])
def test_a_slurm_whose_steps_cannot_share_gpus_says_so(cluster, tmp_path, version):
    """This one behaves so if it is not given --overlap."""
    (tmp_path / "srun").write_text(
        f'#!/bin/bash\n[ "$1" = --version ] && exec echo slurm {version}\n'
        f'exec {cluster.folder}/bin/srun "${{@/--overlap/--unbuffered}}"\n'
    )
    (tmp_path / "srun").chmod(0o755)
    job = cluster.submit("srun sleep 600", "--nodes=2", "--gpus=4")
    try:
        wait_until(lambda: f"{job}.0" in cluster.steps(job), "the job's step")
        older = cluster.env | {"PATH": f"{tmp_path}:{cluster.env['PATH']}"}
        done = trainmon("snapshot", "--slurm", job, env=older)
    finally:
        cluster.cancel(job)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Before Slurm 22.05" in done.stderr
    assert "--host n1,n2" in done.stderr


def test_a_job_that_does_not_run_gets_one_error(cluster):
    pending = cluster.run("sbatch", "--parsable", "--hold", "--wrap", "true").strip()
    for job, reason in ((pending, "is pending, not running"), ("999", "Invalid job id")):
        done = trainmon("snapshot", "--slurm", job, env=cluster.env)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert reason in done.stderr


def test_a_run_that_outlasts_its_limit_until_the_advice_is_followed(cluster, submit):
    command = f"{sys.executable} {script_path('gathering.py')}"
    job = submit(command, 1, ("--nodelist=n1", "--time=5"))
    report = snapshot(cluster, job, 10)
    (finding,) = (each for each in report["findings"] if each["kind"] == "time_limit")
    assert 0 < report["run"]["seconds_allowed"] < 300
    cluster.run(*finding["advice"][0].split("`")[1].split())
    added = 60 * int(finding["actions"][0]["value"])
    assert added < snapshot(cluster, job, 3)["run"]["seconds_allowed"] < added + 300


@pytest.mark.parametrize(("limit", "seconds"), [("0", None), ("90", 5400), ("2-1", 176400)])
def test_the_limit_of_an_arrays_task_without_its_variables(cluster, monkeypatch, limit, seconds):
    for name, value in cluster.env.items():
        monkeypatch.setenv(name, value)
    began = time.time()
    job = cluster.submit("srun env -i sleep 612", "--array=1-2", f"--time={limit}")
    try:

        def tasks():
            found = psutil.process_iter(["cmdline"])
            return [each.pid for each in found if each.info["cmdline"] == ["sleep", "612"]]

        wait_until(lambda: len(tasks()) == 2, "the tasks")
        probes = list(map(time_limit.TimeLimitProbe, tasks()))
        wait_until(lambda: all(each.read().confirmed for each in probes), "Slurm's answers")
        limits = [each.read() for each in probes]
        assert {each.job for each in limits} == set(cluster.run("squeue", "-ho", "%A").split())
        for each in limits:
            start = each.ends_at and each.ends_at - seconds
            assert began - 2 <= start <= time.time() + 2 if seconds else start is None
    finally:
        cluster.cancel(job)
