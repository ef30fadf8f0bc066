import contextlib
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from tests.nvml.build import build
from tests.support.processes import Job, script_path

pytest_plugins = ["tests.support.limits"]

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks tests by what they use, so that a new one runs in the right pass of `make test`."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else ()
        fixtures = set(item.fixturenames).difference(parameters)
        judges_load = "start" in fixtures or item.path.parent.name == "end_to_end"
        if judges_load and not item.get_closest_marker("parallel"):
            item.add_marker("alone")
        starts_a_job = "launch" in fixtures or getattr(item.module, "Job", None) is Job
        if starts_a_job or judges_load or item.get_closest_marker("alone"):
            item.add_marker("live")


@pytest.fixture
def launch():
    """Starts any command as a job, in a folder on disk: /tmp may be in memory."""
    with contextlib.ExitStack() as stack:

        def launch(*command, env=None):
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))
            job = Job(list(map(str, command)), Path(folder), env or {})
            stack.callback(job.end)
            return job

        yield launch


@pytest.fixture
def start(launch):
    """Starts a script from tests/jobs or the demo, and waits for its first step."""

    def start(script, *arguments, env=None):
        return launch(sys.executable, script_path(script), *arguments, env=env).ready()

    return start


@pytest.fixture(scope="session")
def nvml_folder(tmp_path_factory):
    return build(tmp_path_factory.mktemp("nvml")).parent


@pytest.fixture
def gpu(nvml_folder, tmp_path):
    """The environment in which a job and trainmon share one simulated GPU."""
    return {"LD_LIBRARY_PATH": str(nvml_folder), "SIM_GPU_STATE": str(tmp_path / "gpu")}
