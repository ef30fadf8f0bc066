import gzip
import sys

import pytest

from tests.support.processes import trainmon

SCRIPT = """
import os
def work():
    password = "in-the-source-1"
    token = os.environ.get("HF_TOKEN", "in-the-source-2")
    while True: sum(range(1000))  # telltale
print("ready", flush=True)
work()
"""


@pytest.fixture
def job(launch, tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    arguments = "--api-key", "in-the-arguments", "s3://me:in-the-url@bucket"
    variables = {"WANDB_API_KEY": "in-the-environment"}
    return launch(sys.executable, tmp_path / "job.py", *arguments, env=variables).ready()


def test_no_secret_is_recorded_and_a_report_can_leave_the_source_out(job, tmp_path):
    trainmon("record", job.pid, "--duration=1.5", "-o", path := tmp_path / "job.tmon")
    recorded = gzip.decompress(path.read_bytes()).decode()
    assert 'password = \\"***' in recorded
    assert "in-the-" not in recorded
    assert "telltale" in trainmon("report", path, "--format=html").stdout
    for format in ("html", "json"):
        text = trainmon("report", path, "--no-source", "--format", format).stdout
        assert ("job.py" in text, "telltale" in text) == (True, False)


def test_no_source_keeps_the_text_out_of_a_recording(job, tmp_path):
    trainmon("record", job.pid, "--duration=1.5", "--no-source", "-o", path := tmp_path / "a.tmon")
    recorded = gzip.decompress(path.read_bytes()).decode()
    assert ("job.py" in recorded, "telltale" in recorded, "environ" in recorded) == (
        True,
        False,
        False,
    )
