import gzip
import sys

import pytest

from tests.support.processes import trainmon

SCRIPT = """
import os
def work():
    password = "in-the-source-1"
    token = os.environ.get("HF_TOKEN", "in-the-source-2")
    dsn = '''dbname=x
        in-the-source-3'''
    while True: telltale = sum(range(1000)), "in-the-source-4"  # in-the-comment
print("ready", flush=True)
work()
"""


@pytest.fixture
def job(launch, tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    arguments = "--api-key", "in-the-arguments", "s3://me:in-the-url@bucket"
    arguments += "wandb.key=in-the-override", "--db", "in-the-value", "-pin-the-option"
    variables = {"WANDB_API_KEY": "in-the-environment"}
    return launch(sys.executable, tmp_path / "job.py", *arguments, env=variables).ready()


def test_no_secret_is_recorded_and_a_report_can_leave_the_source_out(job, tmp_path):
    trainmon("record", job.pid, "--duration=1.5", "-o", path := tmp_path / "job.tmon")
    recorded = gzip.decompress(path.read_bytes()).decode()
    assert 'password = \\"***' in recorded
    assert "n-the-" not in recorded
    assert "job.py --api-key *** s3://… wandb.key=*** --db … -p…" in recorded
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
