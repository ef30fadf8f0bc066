"""Each bad PID gets one sentence, or a reduced view."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support.evidence import own_kinds, reports_until, sampled
from tests.support.processes import TRAINMON, kinds, running, snapshot, trainmon, wait_until
from trainmon.probes.budget import Budget
from trainmon.probes.collector import Collector
from trainmon.probes.linux.target import Target, find_target
from trainmon.probes.ranks.finder import JobFinder


def refusal(*arguments):
    done = trainmon(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    return done.stderr


@pytest.mark.parametrize("command", ["attach", "snapshot"])
def test_a_missing_pid(command):
    assert "no process with PID 99999999" in refusal(command, 99999999)


@pytest.mark.parametrize("text", ["abc", "12 13", "1.5", "", "\N{SUPERSCRIPT TWO}"])
def test_text_that_is_no_pid(text):
    assert "is not one process id" in refusal("attach", text)


@pytest.mark.parametrize("text", ["0", "-1", "soon", "5x", "nan"])
def test_text_that_is_no_duration(text):
    assert "is not a duration" in refusal("snapshot", 99999999, "--duration", text)


def test_a_zombie(launch):
    job = launch("true")
    os.waitid(os.P_PID, job.pid, os.WEXITED | os.WNOWAIT)
    assert "zombie" in refusal("attach", job.pid)


def test_a_thread(busy):
    assert f"is a thread of process {busy.pid}" in refusal("attach", busy.output()[0])


def test_a_shell_stands_for_the_python_beneath_it(launch):
    code = "import os; print(os.getpid(), flush=True); input()"
    job = launch("sh", "-c", f"{sys.executable} -c '{code}'; true").ready()
    assert snapshot(job, seconds=0.3)["job"]["pid"] == int(job.output()[0])


def test_a_shell_with_no_python_or_with_several(launch):
    assert "(cat) is not Python, and runs none" in refusal("attach", launch("cat").pid)
    code = 'import os, signal; os.write(1, b"%d\\n" % os.getpid()); signal.pause()'
    python = f"{sys.executable} -c '{code}'"
    job = launch("sh", "-c", f"{python} & {python} & wait")
    wait_until(lambda: len(job.output()) == 2, "both to start")
    said = refusal("attach", job.pid)
    assert all(f"{pid} (" in said for pid in job.output())


def test_python_without_torch_gets_hot_lines_and_no_verdict(busy):
    report = reports_until(busy, sampled(2.5, 60))[-1]
    assert (report["verdict"], report["steps"], report["phases"]) == ("unknown", None, None)
    assert "not a PyTorch model" in report["summary"]
    assert report["hot_lines"][0]["location"]["text"] == "sum(range(1000))"


def test_a_stopped_job_is_called_stopped(busy):
    busy.process.send_signal(signal.SIGSTOP)
    assert "stopped" in snapshot(busy, seconds=0.5)["summary"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to become another user")
def test_someone_elses_job_gets_a_reduced_view(busy):
    # The one capability lets "nobody" run an interpreter that is installed in root's home.
    as_nobody = ["setpriv", "--reuid", "65534", "--regid", "65534", "--clear-groups"]
    as_nobody += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    report = snapshot(busy, seconds=2.5, prefix=as_nobody)
    reasons = {each["source"]: each["reason"] for each in report["missing"]}
    assert "belongs to another user" in reasons["stacks"]
    assert "io" in reasons
    assert report["verdict"] in ("unknown", *kinds(report))
    assert (own_kinds(report), report["phases"], report["steps"]) == ([], None, None)
    assert report["processes"][0]["cpu"] > 0.05
    assert report["processes"][0]["read_bytes_per_second"] is None


@pytest.mark.parametrize("ending", ["job", "interrupt"])
def test_a_snapshot_that_is_cut_short_still_reports(busy, ending):
    command = [*TRAINMON, "snapshot", str(busy.pid), "--duration", "1h", "--format", "json"]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as monitor:
        assert monitor.stderr.readline().startswith(b"Watching")
        busy.end() if ending == "job" else monitor.send_signal(signal.SIGINT)
        output, errors = monitor.communicate()
    assert (monitor.returncode, errors) == (0, b"")
    assert json.loads(output)["window"]["job_ended"] == (ending == "job")


def test_a_reused_pid_ends_the_job_and_the_stranger_is_not_read(busy):
    earlier_owner = Target(busy.pid, find_target(busy.pid).started - 1)
    collector = Collector(JobFinder(earlier_owner), Budget())
    tick = collector.tick()
    collector.close()
    assert (tick.ended, tick.processes, tick.tracks) == (True, (), ())


def test_an_edited_file_is_flagged_and_its_text_unused(busy, tmp_path):
    (script := tmp_path / "busy.py").write_text("x.item()\n" * 10)
    os.utime(script, (time.time() + 5,) * 2)  # A process's start time is only roughly known.
    report = reports_until(busy, lambda report: report["hot_lines"] and sampled(1.5, 1)(report))[-1]
    assert "busy.py changed after the job started" in report["notes"][0]
    assert report["hot_lines"][0]["location"]["text"] is None


def test_headless_commands_load_neither_textual_nor_torch(busy):
    imports = trainmon(
        "snapshot", busy.pid, "--duration", 0.3, env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    modules = {line.rpartition("|")[2].strip() for line in imports.stderr.splitlines()}
    assert "trainmon.session.watch" in modules
    assert not modules & {"textual", "torch", "numpy"}
