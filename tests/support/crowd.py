"""Many jobs that mostly wait, on a simulated host of eight GPUs."""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path

from tests.nvml.build import build
from tests.support.processes import JOBS, Job

_SCRIPTS = {"none": "pretrain.py", "starved": "detect.py", "saving": "tune.py", "hanging": "rl.py"}
_PAIRS = [
    *[("none", "starved")] * 4,
    *[("saving", "starved")] * 2,
    ("saving",) * 2,
    ("hanging",) * 2,
]
SIXTEEN = [(habit, card) for card, pair in enumerate(_PAIRS) for habit in pair]
"""Two jobs to a card, by habit."""


@contextlib.contextmanager
def crowd(habits_and_cards):
    """Yields the jobs, and the variables with which trainmon sees their GPUs."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        host = {"LD_LIBRARY_PATH": str(build(folder).parent), "SIM_GPU": "cards=8"}
        host["SIM_GPU_STATE"] = str(folder / "gpu")
        shutil.copy2(JOBS / "simulated_gpu.py", folder)
        for script in _SCRIPTS.values():
            shutil.copy2(JOBS / "waiting.py", folder / script)
        jobs = []
        for number, (habit, card) in enumerate(habits_and_cards):
            (own := folder / str(number)).mkdir()
            command = [sys.executable, str(folder / _SCRIPTS[habit]), habit]
            jobs.append(Job(command, own, host | {"SIM_DEVICES": str(card)}))
            stack.callback(jobs[-1].end)
        yield [job.ready() for job in jobs], host
