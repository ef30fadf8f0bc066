"""A real sudo, for a user who exists only in a mount namespace of the test's own."""

import json
import os
import sys

import pytest

from tests.support.processes import trainmon

NOBODY = 65534
_AS_NOBODY = """
mount --bind "$0/sudoers" /etc/sudoers && mount -t tmpfs run /run
exec setpriv --reuid 65534 --regid 65534 --clear-groups \
    --inh-caps=+dac_read_search --ambient-caps=+dac_read_search "$@"
"""


@pytest.mark.skipif(os.geteuid(), reason="needs root to become another user")
def test_only_the_collector_is_root_and_the_file_is_the_users(start, tmp_path):
    job = start("cpu_loop.py")
    folder = os.path.dirname(sys.executable)
    (tmp_path / "sudoers").write_text(
        "Defaults !fqdn, !syslog, !pam_acct_mgmt\n"
        f"nobody ALL=(root) NOPASSWD: {folder}/trainmon record *\n"
    )
    (tmp_path / "sudoers").chmod(0o440)
    job.folder.chmod(0o777)
    prefix, path = ["unshare", "--mount", "sh", "-ec", _AS_NOBODY, tmp_path], job.folder / "r.json"

    def report(*options):
        done = trainmon("snapshot", job.pid, "--duration=2", "-o", path, *options, prefix=prefix)
        assert done.returncode == 0, done.stderr
        return json.loads(path.read_text())

    assert f"trainmon attach {job.pid} --sudo" in report()["summary"]
    assert report("--sudo")["hot_lines"]
    assert path.stat().st_uid == NOBODY
