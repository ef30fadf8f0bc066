import sys

import msgspec

from tests.support.processes import script_path
from trainmon.sources.live import LiveSource


def test_the_records_of_a_real_job_are_found_by_its_open_files_and_variables(launch):
    job = launch(sys.executable, script_path("logging_loop.py")).ready()
    records = next(t.records for t in LiveSource(job.pid, 60) if t.records and t.records.timeline)
    validations = [each for each in records.timeline.pauses if each.kind == "validation"]
    assert [each.step for each in validations] == [40, 80, 120]
    assert (records.loss.value, records.learning_rate) == (0.25, 0.125)
    assert records.saving.folder.endswith("results/first")
    assert len(records.saving.checkpoints) == 3
    assert b"hunter2" not in msgspec.json.encode(records)
