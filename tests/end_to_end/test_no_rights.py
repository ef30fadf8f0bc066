"""As a real unprivileged user, and with the job in namespaces of its own."""

import json
import os
import sys

import psutil
import pytest

from tests.support.evidence import judged, own_findings
from tests.support.processes import script_path, snapshot, trainmon
from trainmon.probes.linux import refusal

pytestmark = pytest.mark.skipif(os.geteuid(), reason="needs root to become another user")

# This Python may lie in root's home, so the user may read any folder. That opens no process.
AS_NOBODY = [
    *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
]
BUSY = "print('ready', flush=True)\nwhile True: sum(range(1000))"


def doctor(*arguments, **options):
    done = trainmon("doctor", *arguments, "--format=json", **options)
    return {check["name"]: check for check in json.loads(done.stdout)["checks"]}


def test_another_users_job_gets_a_verdict_without_a_line_and_the_fix(start):
    job = start("photos.py")
    fix = f"trainmon attach {job.pid} --sudo"

    report = judged(job, seconds=4, samples=0, prefix=AS_NOBODY)
    first = own_findings(report)[0]
    assert (first["kind"], first["location"], first["confidence"]) == ("slow_workers", None, "low")
    assert first["advice"][-1].endswith(f"belongs to another user. Run: {fix}")
    assert report["io"]["job_read_bytes_per_second"] is None

    checks = doctor(job.pid, prefix=AS_NOBODY)
    assert [checks[name]["ok"] for name in ("stacks", "io", "scheduler")] == [False, False, True]
    assert checks["stacks"]["command"] == fix
    assert doctor(job.pid)["stacks"]["ok"]
    listed = json.loads(trainmon("ps", "--all", "--json", prefix=AS_NOBODY).stdout)["jobs"]
    assert job.pid in [each["pid"] for each in listed]


@pytest.mark.skipif(refusal.yama_scope() > 0, reason="Yama refuses that")
def test_a_user_reads_their_own_job(launch):
    job = launch(*AS_NOBODY, sys.executable, "-c", BUSY).ready()
    assert snapshot(job, seconds=1.5, prefix=AS_NOBODY)["window"]["samples"]


def test_a_missing_capability_is_not_answered_with_sudo(launch):
    job = launch(*AS_NOBODY, sys.executable, "-c", BUSY).ready()
    stacks = doctor(job.pid, prefix=["setpriv", "--bounding-set=-sys_ptrace"])["stacks"]
    assert "lacks CAP_SYS_PTRACE" in stacks["summary"]
    assert "--privileged" in stacks["command"]


def test_a_process_that_hidepid_hides_is_not_called_absent():
    """The namespace's first process, a shell of root's, is the one that is hidden."""
    hiding = 'mount -t proc -o hidepid=2 proc /proc && "$@"; exit $?'
    prefix = ["unshare", "--pid", "--fork", "--mount", "sh", "-c", hiding, "sh", *AS_NOBODY]
    assert "hidepid. Run: trainmon attach 1 --sudo" in trainmon("snapshot", 1, prefix=prefix).stderr
    assert "no process with PID 999" in trainmon("snapshot", 999, prefix=prefix).stderr
    assert not doctor(prefix=prefix)["processes"]["ok"]


def test_a_job_in_its_own_pid_and_mount_namespaces_has_its_line_and_source(launch, tmp_path):
    inside = f'mount -t tmpfs own {tmp_path} && cp -p "$1" "$2" {tmp_path}'
    inside += f' && exec "$0" {tmp_path}/photos.py'
    files = script_path("photos.py"), script_path("placement.py")
    own = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")
    job = launch(*own, "sh", "-c", inside, sys.executable, *files).ready()
    assert not list(tmp_path.iterdir())

    report = judged(job)
    assert report["job"]["pid"] == psutil.Process(job.pid).children()[0].pid
    first = own_findings(report)[0]
    assert (first["kind"], "GaussianBlur" in first["location"]["text"]) == ("slow_workers", True)
    assert report["steps"]["source"] == "counter"
