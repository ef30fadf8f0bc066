"""`run` always starts the job, as it would have started without."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import click
import psutil
import pytest

from tests.cli.test_run import AWAITS_THE_RECORDER
from tests.support.processes import TRAINMON, running, snapshot, trainmon, wait_until
from trainmon.cli.main import trainmon as commands
from trainmon.launch import bare
from trainmon.replay.files import load_report

pytestmark = pytest.mark.live

SCRIPT = str(Path(sys.executable).with_name("trainmon"))
RECORDED = [sys.executable, "-I", "-c", AWAITS_THE_RECORDER + "sys.exit(7)"]
SEVEN = ["sh", "-c", "echo ran; exit 7"]
ADMISSION = (b"PYTHONPATH=", b"TRAINMON_ADMIT=", b"TRAINMON_RECORDING=")


def test_racing_tasks_get_a_file_each_and_replace_none(tmp_path):
    (path := tmp_path / "run.tmon").write_text("earlier")
    command = [*TRAINMON, "run", "-o", path, *RECORDED]
    with running(command) as one, running(command) as other:
        pass
    assert (one.returncode, other.returncode, path.read_text()) == (7, 7, "earlier")
    assert len({load_report(tmp_path / f"run-{n}.tmon").job.pid for n in (2, 3)}) == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "no/such.tmon"], "its folder does not exist"),
        (["-o", "."], "it is a folder"),
        (["-o", "pipe"], "nothing reads that pipe"),
        (["-o", "-"], "Standard output is the job's"),
        (["--budget", "200"], "is not a percentage"),
        (["--ouput", "x.tmon", "--"], "No such option"),
    ],
)
def test_what_prevents_a_recording_is_told_and_the_job_runs(tmp_path, options, cause):
    os.mkfifo(tmp_path / "pipe")
    done = trainmon("run", *options, *SEVEN, cwd=tmp_path)
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (7, "ran\n", ["pipe"])
    assert cause in done.stderr


@pytest.mark.parametrize("arguments", [[], ["-o", "x"], ["--budget", "0"], ["--what", *SEVEN]])
def test_without_a_clear_command_a_usage_error_stays_one(tmp_path, arguments):
    done = trainmon("run", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")


def test_the_fallback_knows_all_of_runs_options():
    given = (each for each in commands.commands["run"].params if isinstance(each, click.Option))
    options = {name: each.is_flag for each in given for name in each.opts}
    assert options == dict.fromkeys(bare.FLAGS, True) | dict.fromkeys(bare.WITH_A_VALUE, False)


FORKS_FAIL = """
import os
left, fork = {}, os.fork
def failing():
    global left
    left -= 1
    if left < 0:
        raise BlockingIOError(11, "no more processes")
    return fork()
os.fork = failing
"""


@pytest.mark.parametrize(
    "fault",
    [
        *map(FORKS_FAIL.format, range(3)),
        *(f"import sys; sys.modules['{name}'] = None" for name in ("click", "msgspec")),
    ],
)
def test_the_job_runs_once_whatever_fails(tmp_path, fault):
    job = ["grep", "SigBlk", "/proc/self/status"]
    command = [sys.executable, "-I", "-c", f"{fault}\nimport trainmon.__main__", "run", *job]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, subprocess.check_output(job, text=True))
    assert "failed" in done.stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("command", [[SCRIPT], TRAINMON], ids=["script", "module"])
def test_the_jobs_python_settings_do_not_apply_to_trainmon(tmp_path, command):
    for name in ("click", "secrets", "random", "signal", "msgspec", "json"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "sitecustomize.py").write_text("import os; os.fork = None")
    settings = {"PYTHONPATH": str(tmp_path), "PYTHONWARNINGS": "error", "PYTHONINSPECT": "1"}
    done = subprocess.run(
        [*command, "run", "-o", "run.tmon", *RECORDED],
        cwd=tmp_path,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == load_report(tmp_path / "run.tmon").ending.exit_status == 7


def test_a_trainmon_that_is_found_through_pythonpath_records(tmp_path):
    (tmp_path / "secrets.py").write_text("raise SystemExit('shadowed')")
    folders = (tmp_path, Path(bare.__file__).parents[2], Path(psutil.__file__).parents[1])
    done = subprocess.run(
        [os.path.realpath(sys.executable), "-m", "trainmon", "run", "-o", "run.tmon", *RECORDED],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))},
    )
    assert done.returncode == load_report(tmp_path / "run.tmon").ending.exit_status == 7


@pytest.mark.parametrize("variables", [{}, {"PYTHONUNBUFFERED": "1"}])
def test_the_job_inherits_what_it_would_have(tmp_path, variables):
    def unusual():
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        os.dup2(1, 9)
        os.close(0)

    def seen(*command):
        env = {"PATH": os.defpath, "ODD-NAME": "\udcff", **variables}
        options = {"cwd": tmp_path, "env": env, "preexec_fn": unusual, "close_fds": False}
        lines = subprocess.check_output(command, **options).splitlines()
        return [line for line in lines if not line.startswith(ADMISSION)]

    for job in ("env", "grep -E Sig(Blk|Ign) /proc/self/status", "ls /proc/self/fd"):
        assert seen(*TRAINMON, "run", *job.split()) == seen(*job.split())


@pytest.mark.parametrize("closing", ["<&-", ">&-", "<&- >&- 2>&-"])
def test_a_job_with_closed_streams_is_recorded(tmp_path, closing):
    prefix = ["sh", "-c", f'exec "$@" {closing}', "-"]
    done = trainmon("run", "-o", path := tmp_path / "run.tmon", *RECORDED, prefix=prefix)
    assert done.returncode == load_report(path).ending.exit_status == 7


def test_a_pipe_that_the_job_closes_is_closed(tmp_path):
    command = [*TRAINMON, "run", "sh", "-c", "exec >&-; read line"]
    with running(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.stdout.read() == b""
        job.stdin.close()


def test_a_script_needs_no_shebang(tmp_path):
    (script := tmp_path / "train").write_text('echo "$1"; exit 7\n')
    script.chmod(0o755)
    done = trainmon("run", "train", "a b", cwd=tmp_path, env={"PATH": str(tmp_path)})
    assert (done.returncode, done.stdout) == (7, "a b\n")


def test_rare_signals_arrive_once_and_runs_pids_stand_for_the_job(launch):
    numbers = [int(each) for each in (signal.SIGRTMIN + 1, signal.SIGPWR, signal.SIGRTMAX)]
    script = (
        f"import os, signal; signal.pthread_sigmask(signal.SIG_BLOCK, {numbers})\n"
        "print(os.getpid(), flush=True)\n"
        f"while True: print(int(signal.sigwait({numbers})), flush=True)"
    )
    job = launch(*TRAINMON, "run", sys.executable, "-c", script).ready()
    for send, number in zip((os.killpg, os.kill, os.kill), numbers, strict=True):
        send(job.pid, number)
        wait_until(lambda number=number: str(number) in job.output()[1:], "the signal")
    pid, *received = map(int, job.output())
    assert received == numbers
    for ours in (job, psutil.Process(job.pid).children()[0]):
        assert snapshot(ours, seconds=0.3)["job"]["pid"] == pid
