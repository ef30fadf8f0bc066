import os
import subprocess
import time
from types import SimpleNamespace

import pytest

from trainmon.probes.source import reader as module
from trainmon.probes.source.reader import SourceReader
from trainmon.schema.samples import Frame


def test_in_calm_a_library_waits_until_the_last_one_is_paid_for(tmp_path, monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr(module, "now", lambda: clock[0])
    reader = SourceReader(SimpleNamespace(pid=os.getpid(), started=clock[0]))

    def described(name, line=1, calm=True):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("x = 1\ny = 2\n")
        os.utime(path, (time.time() - 60,) * 2)
        return bool(reader.describe([(Frame(file=str(path), function="f", line=line),)], calm))

    assert described("site-packages/first.py")
    assert not described("site-packages/second.py")
    assert described("site-packages/first.py", line=2)
    assert described("train.py")
    assert described("site-packages/in_a_closer_look.py", calm=False)
    clock[0] += 3600
    assert described("site-packages/second.py")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_file_that_the_jobs_user_may_not_read_is_not_read_for_it(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=65534, group=65534) as job:
        reader = SourceReader(SimpleNamespace(pid=job.pid, started=module.now()))
        for name, mode in (("shared.py", 0o644), ("secret.py", 0o600)):
            path = tmp_path / name
            path.write_text("x = 1\n")
            path.chmod(mode)
            os.utime(path, (time.time() - 60,) * 2)
            lines = reader.describe([(Frame(file=str(path), function="f", line=1),)], False)
            assert any(each.text for each in lines) == (name == "shared.py")
