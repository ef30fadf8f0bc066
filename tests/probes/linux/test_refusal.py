"""Causes that cannot be staged without changing the host."""

import os

import pytest

from tests.support.processes import trainmon
from trainmon.probes.linux import procfs, refusal


@pytest.mark.parametrize(("scope", "command"), [(1, "--sudo"), (2, "--sudo"), (3, None)])
def test_yama_is_named_with_sudo_where_that_helps(monkeypatch, scope, command):
    monkeypatch.setattr(refusal, "yama_scope", lambda: scope)
    monkeypatch.setattr(refusal, "may_trace", lambda which="CapEff": which == "CapBnd")
    monkeypatch.setattr(procfs, "is_ours", lambda _: True)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    found = refusal.explain_failure(os.getpid(), "Permission Denied: Try running again")
    assert f"ptrace_scope is {scope}" in found.cause
    assert (found.command and found.command.split()[-1]) == command


@pytest.mark.parametrize(
    ("library", "words"),
    [("libpython3.99.so.1.0", "Python 3.99, which this py-spy"), ("python3.13t", "free-threaded")],
)
def test_an_unsupported_python_is_named(monkeypatch, library, words):
    monkeypatch.setattr(procfs, "mapped_files", lambda _: [(f"/usr/lib/{library}", 1)])
    assert words in refusal.explain_failure(1, "Error: Unsupported version of Python").cause


@pytest.mark.parametrize(
    ("variable", "cause", "command"),
    [
        ("KUBERNETES_SERVICE_HOST", "this pod lacks", "kubectl debug -it pod-1 --profile=general"),
        ("APPTAINER_CONTAINER", "attach from the host", "trainmon attach"),
        ("SINGULARITY_CONTAINER", "attach from the host", "trainmon attach"),
    ],
)
def test_the_advice_fits_the_container(monkeypatch, variable, cause, command):
    monkeypatch.setenv(variable, "x")
    monkeypatch.setattr(refusal, "yama_scope", lambda: 0)
    monkeypatch.setattr(refusal, "may_trace", lambda which="CapEff": False)
    monkeypatch.setattr("socket.gethostname", lambda: "pod-1")
    found = refusal.explain_failure(os.getpid(), "Permission Denied: Try running again")
    assert cause in found.cause
    assert found.command.startswith(command)
    assert "docker" not in str(found)


def test_doctor_names_a_driver_mismatch(gpu):
    done = trainmon("doctor", env=gpu | {"SIM_GPU": "mismatch"})
    assert (done.returncode, "NO  gpu        The NVIDIA library and the loaded" in done.stdout) == (
        0,
        True,
    )
