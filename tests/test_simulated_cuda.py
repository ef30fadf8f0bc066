"""The simulated CUDA device queues and waits where torch's own kernels do."""

import json
import sys

import pytest

from tests.nvml.card import TORCH_SIDE, Card
from tests.support.processes import script_path

RUN_BOTH = "import runpy, sys; [runpy.run_path(each) for each in sys.argv[1:]]"
KERNELS_OF_20_MS = {"SIM_CUDA_SLOWDOWN": "10000"}


def test_kernels_queue_and_only_reads_copies_and_a_full_queue_wait(launch, tmp_path):
    card = Card(tmp_path / "gpu", "slow")
    variables = card.job_variables(sys.executable) | KERNELS_OF_20_MS
    job = launch(
        sys.executable, "-c", RUN_BOTH, TORCH_SIDE, script_path("cuda_waits.py"), env=variables
    )
    found = json.loads(job.ready().output()[0])

    assert [name for name, waited in found["waits"].items() if not waited] == []
    assert [name for name, waited in found["others"].items() if waited] == []
    assert found["full_queue_waits"]
    assert found["host_work_leaves_it_idle"]
    assert found["gradient"] == pytest.approx([0, 2, 4, 6])
    assert found["device_thread"]
    earlier, later, written_to = found["large_results"]
    assert earlier == later > -5
    assert written_to == 5
    assert card.totals().waited > 0
