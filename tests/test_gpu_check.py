"""What `make test-gpu` needs of a host that was not set up for trainmon."""

import os
import subprocess
import sys

from benchmarks.accuracy.cuda_cases import ALSO, CUDA, NEEDS
from benchmarks.accuracy.planted import planted_lines
from benchmarks.gpu_check.wheels import REPOSITORY


def python(*arguments, **variables):
    command = [sys.executable, "-S", *arguments]
    return subprocess.run(command, cwd=REPOSITORY, env=os.environ | variables, capture_output=True)


def test_it_starts_without_any_installed_package():
    assert b"--rehearse" in python("-m", "benchmarks.gpu_check", "--help").stdout


def test_installed_packages_of_the_same_names_hide_nothing(tmp_path):
    for name in ("tests", "benchmarks"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").touch()
    imports = "import tests.nvml.build, benchmarks.gpu_check.wheels"
    assert python("-c", imports, PYTHONPATH=str(tmp_path)).returncode == 0


def test_the_cases_name_lines_and_cases_that_exist():
    assert ALSO.keys() | NEEDS.keys() <= {case.name for case in CUDA}
    for case in CUDA:
        assert all(planted_lines(case.script, each) for each in case.faults.values() if each)
