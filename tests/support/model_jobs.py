"""Jobs that train whichever model is named on their input."""

from tests.support.processes import wait_until
from trainmon.probes.cpython.interpreter import find_interpreter
from trainmon.probes.training.model import ModelReader


def reader_of_model(job, name):
    """Switches the job to that model, and gives a new reader once it trains."""
    before = len(job.output())
    job.process.stdin.write(f"{name}\n".encode())
    job.process.stdin.flush()
    wait_until(lambda: len(job.output()) > before, "the model to train")
    return ModelReader(job.pid, find_interpreter(job.pid))
