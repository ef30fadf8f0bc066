"""Real servers, started here. `make test-cluster` runs these tests."""

import sys
import tempfile

import pytest

from tests.support.processes import collectors, script_path, wait_until
from tests.support.slurm import slurm
from tests.support.sshd import sshd
from tests.support.torchrun import free_port


@pytest.fixture
def server(tmp_path):
    with sshd(tmp_path, hidden=[sys.prefix]) as server:
        yield server


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as folder, slurm(folder) as cluster:
        yield cluster


@pytest.fixture
def node(launch):
    """Starts one of a job's two ranks where the other's collector cannot see it."""
    port = free_port()

    def node(rank, *habits):
        # Another name for the same address makes it another meeting place to trainmon.
        address = ("127.0.0.1", "localhost")[rank]
        variables = {"RANK": rank, "WORLD_SIZE": 2, "MASTER_ADDR": address, "MASTER_PORT": port}
        variables |= {"LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}
        environment = {name: str(value) for name, value in variables.items()}
        return launch(sys.executable, script_path("ranks.py"), *habits, env=environment)

    return node


@pytest.fixture(autouse=True)
def no_collector_is_left():
    yield
    wait_until(lambda: not collectors(), "the collectors to end")
