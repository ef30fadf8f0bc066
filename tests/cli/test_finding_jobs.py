"""`ps`, choosing a job in `top`, completion and the help."""

import json
import shlex
import subprocess
import sys

import pytest

from tests.support.processes import TRAINMON, script_path, trainmon
from tests.support.terminal import Terminal
from tests.support.torchrun import torchrun_arguments
from trainmon.cli.main import trainmon as commands


@pytest.mark.alone  # The table would list the jobs of other tests.
def test_a_job_is_listed_once_completed_opened_and_left(launch, busy, tmp_path):
    job = launch(sys.executable, *torchrun_arguments(2), script_path("ranks.py"), "workers")
    ranks = job.ranks(2)
    listed = json.loads(trainmon("ps", "--format=json").stdout)["jobs"]
    (row,) = (each for each in listed if each["pid"] == job.pid)
    assert sorted(row["trainers"]) == sorted(pids[0] for pids in ranks.values())
    assert sorted(row["workers"]) == sorted(pids[1] for pids in ranks.values())
    others = {pid for each in listed if each is not row for pid in each["trainers"]}
    assert others.isdisjoint({busy.pid, *row["trainers"], *row["workers"]})
    assert f"\n{job.pid} " in trainmon("ps").stdout

    typing = {"COMP_WORDS": "trainmon attach ", "COMP_CWORD": "2"}
    offered = trainmon(env={"_TRAINMON_COMPLETE": "bash_complete", **typing}).stdout
    assert f"plain,{job.pid}\n" in offered

    terminal = Terminal(tmp_path, TRAINMON)
    try:
        terminal.wait_for(f"PID {job.pid} ")
        terminal.press("Enter")
        terminal.wait_for("2 ranks")
        terminal.press("Escape")
        terminal.wait_for("trainmon top")
        terminal.press("q")
        terminal.wait_for("exit status 0")
    finally:
        terminal.close()


def test_attach_without_a_pid_or_a_terminal_points_to_ps():
    done = trainmon("attach")
    assert (done.returncode, "trainmon ps" in done.stderr) == (2, True)


def test_a_bare_command_without_a_terminal_gives_the_help():
    done = trainmon()
    assert (done.returncode, "Commands:" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--host=a:12",), "trainmon attach --host a:12"),
        (("--slurm=",), "give --slurm alone"),
        (("--metrics-port=0", "--host=a"), "this host alone"),
        (("--metrics-port=0", "--format=json"), "takes no --format"),
    ],
)
def test_top_refuses_what_it_cannot_do(arguments, words):
    done = trainmon("top", *arguments)
    assert (done.returncode, done.stderr.count("\n"), words in done.stderr) == (2, 1, True)


def test_bash_takes_the_completion_script():
    script = f'eval "$({shlex.join(TRAINMON)} completion bash)"; complete -p trainmon'
    assert "_trainmon_completion" in subprocess.check_output(["bash", "-c", script], text=True)


@pytest.mark.parametrize("name", sorted(commands.commands.keys() - {"completion"}))
def test_the_examples_in_the_help_parse(name):
    command = commands.commands[name]
    examples = [shlex.split(line) for line in command.epilog.splitlines()[2:]]
    assert examples
    for _, named, *arguments in examples:
        assert commands.commands[named].make_context(named, arguments).params
