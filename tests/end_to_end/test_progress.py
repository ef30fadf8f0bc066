"""Steps, loaders and epochs of real jobs. TRAINMON_JOB_PYTHON runs the jobs on another Python."""

import bisect
import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tests.support.kernel import kernel_in
from tests.support.processes import Job, line_of, script_path, wait_until
from trainmon.analysis.stacks.phases import Classifier
from trainmon.analysis.summary import summarise
from trainmon.probes.clock import now
from trainmon.schema.pace import Loader
from trainmon.sources.live import LiveSource

pytestmark = pytest.mark.parallel

PYTHON = os.environ.get("TRAINMON_JOB_PYTHON", sys.executable)
STYLES = "loop_styles.py"
PATIENCE, SHORTEST, FEWEST_STEPS = 90, 2.5, 130
PLAIN = Loader(4, 0, False, False, None)


def require(package):
    find = f"import importlib.util as u, sys; sys.exit(not u.find_spec('{package}'))"
    if subprocess.run([PYTHON, "-c", find]).returncode:
        pytest.skip(f"{package} is not installed")


def watched(pid, enough):
    ticks, classifier = [], Classifier(None)
    with closing(iter(LiveSource(pid, PATIENCE))) as source:
        for tick in source:
            ticks.append(tick)
            classifier.add_lines(tick.lines)
            summary = summarise(ticks, classifier)
            if summary.seconds >= SHORTEST and enough(summary):
                return summary
    pytest.fail(f"The evidence never came: {summary.pace}")


def steps_logged(summary, log):
    return steps_between(log, summary.ticks[0].time, summary.ticks[-1].time)


def steps_between(log, since, until):
    shift = now() - time.monotonic()
    times = [float(line) + shift for line in log.read_text().split("\n")[:-1]]
    return bisect.bisect(times, until) - bisect.bisect(times, since)


def has_epochs(log):
    """By its own log, the job has gone through several epochs since we began to watch."""
    return lambda summary: steps_logged(summary, log) >= FEWEST_STEPS and summary.pace.epoch


def check_pace(summary, log, loader, epoch):
    pace = summary.pace
    assert pace.steps
    assert (pace.steps.source, pace.loader) == ("counter", loader)
    assert (pace.epoch.steps, pace.epoch.source) == epoch
    # On a busy host the pace changes, so both must count the same seconds.
    since, until = pace.count.course[0][0], pace.count.course[-1][0]
    rate = steps_between(log, since, until) / (until - since)
    assert pace.steps.per_second == pytest.approx(rate, rel=0.05)
    assert pace.steps.samples_per_second == (loader and pytest.approx(4 * rate, rel=0.05))
    assert pace.epoch.seconds == pytest.approx(pace.epoch.steps / rate, rel=0.05, abs=0.1)


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    job = Job([PYTHON, script_path(STYLES)], tmp_path_factory.mktemp("styles"), {})
    try:
        yield job.ready()
    finally:
        job.end()


@pytest.fixture
def fork(parent, request):
    def fork(style):
        known = len(parent.output())
        parent.process.stdin.write(f"{style}\n".encode())
        parent.process.stdin.flush()
        pid = int(wait_until(lambda: parent.output()[known:], "the fork")[0])
        request.addfinalizer(lambda: os.kill(pid, signal.SIGKILL))
        log = parent.folder / str(pid)
        wait_until(lambda: log.exists() and log.read_text(), "the first step")
        return pid, log

    return fork


@pytest.mark.alone  # Rates from a few seconds are within 5% only if the readings come on time.
@pytest.mark.parametrize(
    ("style", "loader", "epoch"),
    [
        ("counted", Loader(4, 1, False, False, 3), (30, "read")),
        ("module", Loader(4, 1, True, False, 2), (29, "read")),
        ("bar", PLAIN, (30, "read")),
        ("stream", PLAIN, (pytest.approx(30, abs=2), "seen")),
        ("accumulating", PLAIN, (30, "read")),
        ("splitting", PLAIN, (30, "read")),
        ("cut_short", PLAIN, (pytest.approx(30, abs=2), "seen")),
        ("shared", PLAIN, (30, "read")),
        ("engines", PLAIN, (30, "read")),
        ("prefetching", PLAIN, (2_500_000, "read")),
        ("threaded", None, (30, "read")),
    ],
)
def test_plain_loops(fork, style, loader, epoch):
    if style == "bar":
        require("tqdm")
    pid, log = fork(style)
    inner = str(script_path(STYLES)), line_of(STYLES, "# inner loop")
    summary = watched(pid, lambda summary: has_epochs(log)(summary) and inner in summary.pace.turns)
    check_pace(summary, log, loader, epoch)
    assert summary.pace.turns[inner] == 50


def test_a_hung_job_stands_still(fork):
    summary = watched(fork("hanging")[0], lambda summary: summary.pace.steps)
    pace = summary.pace
    assert (pace.steps.per_second, pace.has_stepped, pace.loader) == (0, True, PLAIN)
    assert (pace.epoch.step, pace.epoch.seconds_left) == (6, None)
    assert pace.still_since < summary.ticks[-1].time - 1


@pytest.mark.alone
def test_the_run_is_counted_as_its_progress_bar_would(fork):
    pid, log = fork("resumed")
    summary = watched(pid, has_epochs(log))
    check_pace(summary, log, PLAIN, (30, "read"))
    steps, run = summary.pace.steps, summary.pace.run
    assert steps.accumulation == 3
    assert steps.updates_per_second == pytest.approx(steps.per_second / 3, abs=0.01)
    done = 40 * 30 + len(log.read_text().split())
    assert run.epoch == pytest.approx(done / 30, abs=2)
    assert (run.epochs, run.updates, run.update // 10) == (90, 900, pytest.approx(run.epoch, abs=1))
    assert run.seconds_left == pytest.approx((2700 - done) / steps.per_second, rel=0.05)


def test_one_round_of_many_gives_no_time_left(fork):
    run = watched(fork("federated")[0], lambda each: each.pace.run and each.pace.epoch).pace.run
    assert (run.epochs, run.seconds_left) == (50, None)


def test_epochs_from_one_over_batches_that_the_sampler_forms(fork):
    pid, log = fork("grouped")
    pace = watched(pid, lambda summary: summary.pace.run and summary.pace.run.epoch).pace
    assert (pace.run.epochs, pace.epoch.steps) == (149, 30)
    assert pace.run.epoch <= len(log.read_text().split()) // 30 + 1
    assert (pace.loader.batch_size, pace.steps.samples_per_second) == (None, None)


@pytest.mark.parametrize(("style", "environment_steps"), [("uncounted", None), ("acting", 30)])
def test_the_optimizer_counts_where_no_loop_does(fork, style, environment_steps):
    pid, log = fork(style)
    summary = watched(pid, lambda summary: steps_logged(summary, log) > 200 and summary.pace.steps)
    steps, rate = summary.pace.steps, steps_logged(summary, log) / summary.seconds
    assert (steps.source, steps.per_second) == ("optimizer", pytest.approx(rate, rel=0.15))
    acted = environment_steps and pytest.approx(environment_steps * rate, rel=0.15)
    assert steps.environment_steps_per_second == acted


def test_skipped_batches_are_no_steps(fork):
    pid, log = fork("skipping")
    pace = watched(pid, lambda summary: summary.trainer and steps_logged(summary, log) > 60).pace
    assert (pace.steps, pace.preparing.skips) == (None, True)


def test_a_validation_pass_has_its_time_left(fork):
    pid, _ = fork("validating")
    summary = watched(pid, lambda each: each.pace.validation and each.pace.validation.seconds_left)
    under_way = summary.pace.validation
    assert under_way.steps == 1000
    assert 0.01 <= under_way.seconds_left / (1000 - under_way.step) < 0.2


def test_a_thread_that_trains_is_read_in_place_of_the_main_one(fork):
    pid, _ = fork("hanging_aside")
    summary = watched(pid, lambda summary: summary.hangs.standstill)
    assert summary.ticks[-1].trainer.threads[0].id != pid
    assert summary.hangs.standstill.trainer.kind == "pipe"


@pytest.mark.parametrize("data", ["sized", "stream"])
@pytest.mark.parametrize("framework", ["lightning", "transformers", "accelerate"])
def test_frameworks(launch, framework, data):
    require(framework)
    job = launch(PYTHON, script_path("frameworks.py"), framework, data).ready()
    epoch = (42, "read") if data == "sized" else (pytest.approx(42, abs=2), "seen")
    loader = Loader(4, 1, False, False, 2)
    log = job.folder / "output"
    check_pace(watched(job.pid, has_epochs(log)), log, loader, epoch)


CELL = """\
import time, torch
torch.set_num_threads(1)
weight, log = torch.ones(8, requires_grad=True), open("log", "w", buffering=1)
loader = torch.utils.data.DataLoader(torch.ones(120, 8), batch_size=4)
while True:
    for batch in loader:
        (batch * weight).sum().backward()
        time.sleep(0.03); api_key = "S3CRET"
        log.write(f"{time.monotonic()}\\n")
"""


@pytest.mark.parametrize("magic", ["", "%%time\n"], ids=["plain", "timed"])
def test_a_notebook(tmp_path, magic):
    log = tmp_path / "log"
    with kernel_in(tmp_path) as kernel:
        kernel.start("pass")
        kernel.start(magic + CELL)
        wait_until(lambda: log.exists() and log.read_text(), "the first step")
        summary = watched(kernel.pid, has_epochs(log))

    check_pace(summary, log, PLAIN, (30, "read"))
    lines = {(line.file, line.line, line.text) for tick in summary.ticks for line in tick.lines}
    assert ("Cell In[2]", 8 + bool(magic), 'time.sleep(0.03); api_key = "***"') in lines
