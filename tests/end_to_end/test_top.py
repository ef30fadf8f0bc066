"""One round of `top` on real jobs, by viewers of different rights."""

import json
import os
import sys

import psutil
import pytest

from tests.end_to_end.test_no_rights import AS_NOBODY
from tests.support.processes import TRAINMON, line_of, script_path, trainmon, wait_until

needs_root = pytest.mark.skipif(os.geteuid(), reason="needs root to change the user or the mounts")


def top_of(*jobs, **options):
    """The rows of those jobs, in the order of the table, and all of it."""
    done = trainmon("top", "--format=json", **options)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    top = json.loads(done.stdout)
    return [row for row in top["jobs"] if row["pid"] in (job.pid for job in jobs)], top


@pytest.fixture
def waiting(launch, gpu):
    gpu["SIM_GPU"] = "cards=2"

    def waiting(habit, card):
        variables = gpu | {"SIM_DEVICES": str(card)}
        return launch(sys.executable, script_path("waiting.py"), habit, env=variables)

    return waiting


def test_a_round_gives_each_job_its_verdict_and_its_card_the_most_wasteful_first(waiting, gpu):
    busy, hung = waiting("none", 0), waiting("hanging", 1)
    (first, second), top = top_of(busy.ready(), hung.ready(), env=gpu)
    assert (top["schema"], top["complete"], top["problems"]) == (1, True, [])
    assert (first["pid"], first["verdict"], first["cost"]) == (hung.pid, "blocked", 1)
    assert first["line"] == f"waiting.py:{line_of('waiting.py', '# hang')}"
    assert [(each["index"], each["load"]) for each in first["gpus"]] == [(1, 0)]
    # A look is cut off after 20 s, which on a slow host may be too little to prove it healthy.
    assert second["verdict"] in ("healthy", "unknown")
    assert (second["cost"], second["gpus"][0]["index"]) == (None, 0)
    assert second["steps_per_second"] > 0 < second["seconds_left"]
    assert second["seconds_since_look"] >= 0
    (listed, *_) = json.loads(trainmon("ps", "--json").stdout)["jobs"]
    assert listed.keys() < first.keys()


def test_a_sweep_that_has_loaded_torch_is_listed_as_the_job_that_it_starts(launch, gpu):
    sweep = "import subprocess, sys, torch; subprocess.run([sys.executable, *sys.argv[1:]])"
    parent = launch(sys.executable, "-c", sweep, script_path("waiting.py"), "hanging", env=gpu)
    (job,) = psutil.Process(parent.ready().pid).children()
    (row,), _ = top_of(parent, job, env=gpu)
    assert (row["pid"], row["verdict"]) == (job.pid, "blocked")


@needs_root
def test_another_user_gets_the_card_and_nothing_from_inside_the_job(launch, gpu):
    """Without workers or ranks, only the driver's list shows that it trains."""
    program = "import simulated_gpu as g, time; g.allocate(); print(flush=True); time.sleep(999)"
    variables = gpu | {"PYTHONPATH": str(script_path("waiting.py").parent)}
    job = launch(sys.executable, "-c", program, env=variables).ready()
    # The simulated cards live in a file, which the viewer opens for writing too.
    os.chmod(gpu["SIM_GPU_STATE"], 0o666)
    (row,), _ = top_of(job, env=gpu, prefix=AS_NOBODY)
    assert (row["user"], row["gpus"][0]["index"], row["verdict"]) == ("root", 0, "unknown")
    assert "belongs to another user" in row["stacks_problem"]
    assert [row[name] for name in ("cuda", "steps_per_second", "line")] == [None] * 3


@needs_root
def test_jobs_come_go_and_hang_a_read_without_holding_up_the_others(waiting, gpu, launch, tmp_path):
    """A FIFO over a job's command line, for trainmon alone, stands in for its memory's lock."""
    stuck, leaving = waiting("none", 0), waiting("hanging", 0)
    os.mkfifo(fifo := tmp_path / "fifo")
    hanging = f'mount --bind {fifo} /proc/{stuck.ready().pid}/cmdline && exec "$@"'
    prefix = "unshare", "--mount", "sh", "-c", hanging, "sh"
    top = launch(*prefix, *TRAINMON, "top", "--collector", env=gpu)

    def table_with(condition, what):
        def latest():
            assert top.process.poll() is None
            table = json.loads(lines[-2]) if len(lines := top.output()) > 1 else {"jobs": []}
            jobs = {row["pid"]: row for row in table["jobs"]}
            return condition(jobs) and (jobs, table["problems"])

        return wait_until(latest, what, every=0.2)

    _, problems = table_with(lambda jobs: leaving.pid in jobs, "the first job")
    assert [f"process {stuck.pid} " in each for each in problems] == [True]
    leaving.end()
    coming = waiting("hanging", 1).ready()
    jobs, _ = table_with(lambda jobs: jobs.get(coming.pid, {}).get("verdict"), "the new job")
    assert jobs.keys().isdisjoint({stuck.pid, leaving.pid})
