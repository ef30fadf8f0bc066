"""Which Python runs the demo, when trainmon is in an environment of its own as after pipx or uv."""

import os
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

import trainmon

ASK = "from trainmon.demo.interpreter import *; print(demo_python().executable, what_is_lacking())"
ALL = "torch", "numpy", "PIL"


@pytest.fixture
def environment(tmp_path):
    """A real one without pip, in which these modules can be found."""

    def environment(name, *modules):
        venv.create(folder := tmp_path / name, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(folder)}))
        for module in modules:
            (packages / f"{module}.py").touch()
        return folder / "bin"

    return environment


def program(folder, name, script=""):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder


def chosen(own, *path):
    root = Path(trainmon.__file__).parents[1]
    env = {"PATH": os.pathsep.join(map(str, (own, *path))), "PYTHONPATH": str(root)}
    python, lack = subprocess.check_output([own / "python", "-c", ASK], env=env).split(b" ", 1)
    return Path(python.decode()).parent, lack.decode().strip()


def test_its_own_goes_first(environment):
    own = environment("own", *ALL)
    assert chosen(own, environment("other", *ALL)) == (own, "None")


def test_or_else_the_first_on_path_that_has_everything(environment, tmp_path):
    broken = program(tmp_path / "shims", "python", "exit 127")
    path = broken, environment("bare"), environment("part", "torch"), environment("full", *ALL)
    assert chosen(environment("own"), *path) == (path[-1], "None")


def test_one_that_has_torch_is_told_only_the_rest(environment):
    other = environment("other", "torch", "numpy", "pip")
    advice = f"That needs pillow: run `{other}/python -m pip install pillow`."
    assert chosen(environment("own"), other) == (other, advice)


def test_only_an_installer_that_exists_is_named(environment, tmp_path):
    own, tools = environment("trainmon", "numpy", "PIL"), program(tmp_path / "tools", "uv")
    assert "`" not in chosen(own)[1]
    assert f"`uv pip install --python {own}/python torch`" in chosen(own, tools)[1]
    (own.parent / "pipx_metadata.json").touch()
    assert "`pipx inject trainmon torch`" in chosen(own, program(tools, "pipx"))[1]
