"""What is read of a real job's data set and intervals, for the conditions of advice."""

import sys
import threading

import pytest

from tests.support.processes import JOBS, Job, line_of, wait_until
from trainmon.probes.budget import Budget
from trainmon.probes.linux import procfs
from trainmon.probes.linux.target import Target
from trainmon.probes.source.reader import SourceReader
from trainmon.probes.training.probe import ProgressProbe
from trainmon.schema.setup import Option, Transform


@pytest.fixture(scope="module")
def setup_of(tmp_path_factory):
    job = Job([sys.executable, JOBS / "data_sets.py"], tmp_path_factory.mktemp("data_sets"), {})

    def setup_of(name):
        before, stop = len(job.output()), threading.Event()
        job.process.stdin.write(f"{name}\n".encode())
        job.process.stdin.flush()
        wait_until(lambda: len(job.output()) > before, "the job to train")
        target = Target(job.pid, procfs.stat(job.pid).started)
        probe = ProgressProbe(target, SourceReader(target), stop, Budget(dense=True))
        try:
            wait_until(lambda: probe.setup and probe.setup.feed and probe.setup.intervals, "a look")
        finally:
            stop.set()
        return probe.setup

    yield setup_of
    job.end()


@pytest.mark.parametrize(
    ("name", "traits"),
    [
        ("Rows", set()),
        ("Stream", {"stream"}),
        ("Sharded", {"stream", "shards"}),
        ("OnPolicy", {"stream", "model"}),
        ("Placed", {"device"}),
        ("Sampling", {"random"}),
        ("Seeded", {"random", "generator", "handle"}),
        ("Resampled", {"changed"}),
    ],
)
def test_what_a_data_set_does_is_read_from_its_code(setup_of, name, traits):
    assert set(setup_of(name).feed.traits) == traits


def test_transforms_are_listed_in_order_and_their_draws_are_not_the_data_sets(setup_of):
    feed = setup_of("Subset").feed
    assert feed.traits == ()
    assert feed.transforms == (
        Transform("Window", False),
        Transform("Window", False),
        Transform("Jitter", True),
        Transform("builtin_function_or_method", None),
    )
    assert feed.arguments == ("timeout",)


def test_each_interval_has_its_value_and_where_that_comes_from(setup_of):
    setup = setup_of("Rows")
    assert {each.at.line: each.option for each in setup.intervals} == {
        line_of("data_sets.py", "# by a flag"): Option("--eval-every", 500),
        line_of("data_sets.py", "# by a key"): Option("logging.plot_every", 70, "variable"),
        line_of("data_sets.py", "# by a variable"): Option("save_every", 900, "variable"),
    }
    assert setup.counts_validations == "patience"
