import os
import signal
import subprocess
import sys

import psutil
import pytest

from benchmarks.accuracy import cgroups
from benchmarks.accuracy.case import Skipped
from tests.support.processes import TRAINMON, is_alive, script_path, trainmon, wait_until
from tests.support.recordings import report_once
from tests.support.terminal import Terminal
from trainmon.launch import admission
from trainmon.replay.files import load_report

pytestmark = pytest.mark.live

AWAITS_THE_RECORDER = """
import os, sys, time
while not os.path.getsize(os.environ["TRAINMON_RECORDING"]):
    time.sleep(0.03)
"""
COUNTS_SIGNALS = """
import os, signal
awaited = [signal.SIGINT, signal.SIGUSR1, signal.SIGTERM]
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print(os.getpid(), flush=True)
while True:
    print(signal.Signals(signal.sigwait(awaited)).name, flush=True)
"""
LOGS_PRCTL = r"""
#include <stdio.h>
int prctl(int option, unsigned long value) {
    return option == 0x59616d61 ? dprintf(1, "admits %lu\n", value) * 0 : 0;
}
"""
STARTS_CHILDREN = """
import os, subprocess, sys
os.fork() or os._exit(0)
os.wait()
subprocess.run([sys.executable, "-c", "pass"])
print(sys.customised, flush=True)
input()
"""


def test_the_job_keeps_its_input_output_and_status(tmp_path):
    script = AWAITS_THE_RECORDER + "print(input(), sys.argv[1:]); sys.exit(7)"
    done = trainmon("run", sys.executable, "-c", script, "-o", "--help", input="in\n", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (7, "in ['-o', '--help']\n")
    assert "The job exited with status 7." in done.stderr
    assert load_report(*tmp_path.glob("*.tmon")).ending.exit_status == 7


@pytest.mark.parametrize(
    ("command", "status"),
    [(["nosuch"], 127), (["/"], 126), (["sh", "-c", "kill -PIPE $$"], -signal.SIGPIPE)],
)
def test_other_commands_end_as_in_a_shell_and_leave_no_file(tmp_path, command, status):
    assert trainmon("run", "--", *command, cwd=tmp_path).returncode == status
    assert os.listdir(tmp_path) == []


def test_each_signal_arrives_once_and_the_job_outlives_trainmon(launch, tmp_path):
    path = tmp_path / "run.tmon"
    run = launch(*TRAINMON, "run", "-o", path, sys.executable, "-c", COUNTS_SIGNALS).ready()
    job = psutil.Process(int(run.output()[0]))
    try:
        for send, name in ((os.killpg, "SIGINT"), (os.kill, "SIGUSR1"), (os.kill, "SIGTERM")):
            send(run.pid, getattr(signal, name))
            wait_until(lambda name=name: name in run.output(), name)
        assert run.output()[1:] == ["SIGINT", "SIGUSR1", "SIGTERM"]
        report_once(path, bool)
        ours = set(psutil.Process(run.pid).children(recursive=True)) - {job}
        run.process.kill()
        wait_until(lambda: not any(map(is_alive, ours)), "trainmon's helpers to end")
        assert (is_alive(job), load_report(path).notes) == (True, [])
    finally:
        job.kill()


def test_the_job_keeps_the_terminal(tmp_path):
    script = (
        "import os; print('tty', os.tcgetpgrp(0) == os.getpgrp()); print('got', input()); input()"
    )
    command = [*TRAINMON, "run", sys.executable, "-c", script]
    terminal = Terminal(tmp_path, command, (100, 60))
    try:
        terminal.wait_for("tty True")
        terminal.press("x")
        terminal.press("Enter")
        terminal.wait_for("got x")
    finally:
        terminal.close()


def test_every_process_admits_the_recorder_alone_and_an_own_sitecustomize_runs(launch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.customised = 'customised'")
    shim = tmp_path / "prctl.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-o", shim, "-"], input=LOGS_PRCTL, text=True, check=True
    )
    job = ["env", f"LD_PRELOAD={shim}", sys.executable, "-c", STARTS_CHILDREN]
    run = launch(*TRAINMON, "run", *job, env={"PYTHONPATH": str(tmp_path)})
    wait_until(lambda: "customised" in run.output(), "the job")
    trainmons = psutil.Process(run.pid).children(recursive=True)
    (recorder,) = (each.pid for each in trainmons if os.getsid(each.pid) == each.pid)
    assert run.output() == [*[f"admits {recorder}"] * 3, "customised"]


def test_attach_follows_the_recording_only_where_it_is_refused(launch, tmp_path, monkeypatch):
    path = tmp_path / "run.tmon"
    run = launch(*TRAINMON, "run", "-o", path, sys.executable, "-c", COUNTS_SIGNALS).ready()
    job = int(run.output()[0])
    assert admission.recording_in_place_of(job) is None
    monkeypatch.setattr(admission.procfs, "may_read_memory", lambda _pid: False)
    assert admission.recording_in_place_of(job) == path


def test_beneath_a_script_the_trainer_is_recorded_and_not_an_earlier_python(launch, tmp_path):
    script, path = '"$0" -c "print(1)"; "$0" "$1"; true', tmp_path / "run.tmon"
    launch(
        *TRAINMON, "run", "-o", path, "sh", "-c", script, sys.executable, script_path("detector.py")
    )
    assert report_once(path, bool).job.command.endswith("detector.py")


def test_a_kill_for_lack_of_memory_is_named(tmp_path):
    script = AWAITS_THE_RECORDER + "hoard = [bytes([1]) * 2**20 for _ in range(4000)]"
    try:
        with cgroups.new_group("memory") as group:
            cgroups.limit_memory(group, 60 << 20)
            joining = f'echo $$ > {group}/cgroup.procs; exec "$@"'
            trainmon("run", "sh", "-c", joining, "-", sys.executable, "-c", script, cwd=tmp_path)
    except Skipped as reason:
        pytest.skip(str(reason))
    ending = load_report(*tmp_path.glob("*.tmon")).ending
    assert (ending.signal, ending.out_of_memory) == ("SIGKILL", True)


SIGNALS_UPWARDS = """
import os, psutil, signal, subprocess, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGRTMAX])
parent, run = os.getppid(), psutil.Process().parent().ppid()
{}
print("sent", flush=True)
signal.sigwait([signal.SIGRTMAX])
print("echoed" if signal.sigpending() else "quiet", flush=True)
signal.sigwait([signal.SIGTERM])
sys.exit(7)
"""


@pytest.mark.parametrize(
    "sending",
    [
        "os.kill(parent, signal.SIGTERM); os.kill(parent, signal.SIGUSR1)",
        "os.kill(parent, signal.SIGSTOP)",
        "os.kill(run, signal.SIGTERM)",
        "for _ in range(20): os.system(f'kill {parent}')",
        "subprocess.run(f'(kill {parent} &) | cat', shell=True, start_new_session=True)",
        "os.killpg(0, signal.SIGTERM); signal.sigwait([signal.SIGTERM])",
        "os.setsid(); os.killpg(run, signal.SIGTERM)",
    ],
)
def test_the_jobs_own_signals_do_not_come_back_but_those_of_others_do(launch, tmp_path, sending):
    path, script = tmp_path / "run.tmon", SIGNALS_UPWARDS.format(sending)
    run = launch(*TRAINMON, "run", "-o", path, sys.executable, "-c", script).ready()
    report_once(path, bool)
    os.kill(run.pid, signal.SIGRTMAX)  # It is passed on after all that came before.
    wait_until(lambda: run.output()[1:] or run.process.poll(), "the job's answer")
    assert run.output() == ["sent", "quiet"]
    run.process.terminate()
    assert run.process.wait() == load_report(path).ending.exit_status == 7
