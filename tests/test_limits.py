"""The suite's own guards, tried on a test in a pytest of its own."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.processes import wait_until

ROOT = Path(__file__).parents[1]
SHOWS_A_CHILDS_SIGNALS = """
import subprocess
def test_it():
    status = subprocess.check_output(["cat", "/proc/self/status"], text=True)
    fields = dict(line.split(":", 1) for line in status.splitlines())
    standard = (1 << 31) - 1
    assert int(fields["SigIgn"], 16) & standard == int(fields["SigBlk"], 16) == 0
"""
WAITS_FOR_EVER = """
import subprocess
def test_it():
    with subprocess.Popen(["sh", "-c", "setsid sleep 600 & echo $! > pid; wait"]):
        pass
"""


def run_pytest(folder, source, *arguments, **options):
    (folder / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml", *arguments]
    command += ["-p", "tests.support.limits", "-p", "no:cacheprovider", folder / "test_it.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_job_gets_default_signals_whatever_the_suite_inherited(tmp_path):
    def as_under_nohup_in_the_background():
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGALRM])

    done = run_pytest(tmp_path, SHOWS_A_CHILDS_SIGNALS, preexec_fn=as_under_nohup_in_the_background)
    assert done.returncode == 0, done.stdout


def test_a_test_that_times_out_fails_and_leaves_no_job(tmp_path, pytestconfig):
    assert float(pytestconfig.getini("timeout")) > 0
    done = run_pytest(tmp_path, WAITS_FOR_EVER, "--timeout=3")
    assert (done.returncode, "Timeout" in done.stdout) == (1, True)
    wait_until(lambda: has_ended(int((tmp_path / "pid").read_text())), "the job to end")
