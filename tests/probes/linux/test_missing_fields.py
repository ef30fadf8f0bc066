"""A field that /proc lacks costs only that field."""

import os
import re

import psutil
import pytest
from msgspec.structs import asdict

from trainmon.probes.linux import procfs
from trainmon.probes.linux.host import read_host
from trainmon.probes.linux.processes import ProcessProbe
from trainmon.probes.linux.target import find_target


@pytest.fixture
def edit(monkeypatch):
    def edit(ending, pattern, new):
        def read(path, real=procfs.read):
            text = real(path)
            return re.sub(pattern, new, text) if text and path.endswith(ending) else text

        monkeypatch.setattr(procfs, "read", read)

    return edit


def ourselves():
    return ProcessProbe(find_target(os.getpid())).read((), (), {}).processes[0]


def unknown(record):
    return {name for name, value in asdict(record).items() if value is None}


def test_gvisors_name_for_the_bytes_read(edit):
    edit("/io", "rchar", "char")
    assert ourselves().io.read_bytes > 0


@pytest.mark.parametrize(
    ("line", "lost"),
    [
        ("rchar", {"read_bytes"}),
        ("wchar", {"written_bytes"}),
        ("syscr", {"read_calls"}),
        ("read_bytes", {"storage_bytes"}),
        ("syscw", set()),
    ],
)
def test_a_counter_of_a_process(edit, line, lost):
    edit("/io", rf"(?m)^{line}:.*\n", "")
    assert unknown(ourselves().io) == lost


def test_short_lines_and_a_bare_status(edit):
    edit(f"{os.getpid()}/stat", r"(\)(?: \S+){22}).*", r"\1")
    edit("/status", r"Tgid.*\n", "")
    edit("/proc/stat", r"(?m)^(cpu\d+(?: \d+){4}).*", r"\1")
    assert ourselves().user_time > 0
    assert sum(read_host().core_busy.values()) > 0


@pytest.mark.parametrize(
    ("kept", "lost"),
    [
        ("meminfo", {"received_bytes", "sent_bytes"}),
        ("net", {"memory_available", "memory_total"}),
    ],
)
def test_a_file_of_the_host(monkeypatch, tmp_path, kept, lost):
    before = unknown(read_host())
    (tmp_path / kept).symlink_to(f"/proc/{kept}")
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path))
    assert unknown(read_host()) - before == lost
