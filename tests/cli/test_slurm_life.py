"""A Slurm job's life, with scripted answers and replayed nodes. tests/cluster has a real Slurm."""

import os
import socket

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.processes import trainmon
from tests.support.recordings import recorded, saved
from tests.support.rounds import rounds
from tests.support.screen import screen_of
from trainmon.cli.stand_in import add_the_end
from trainmon.errors import UserError
from trainmon.recording.stores import MemoryStore
from trainmon.recording.writer import Writer
from trainmon.render.text import render_text
from trainmon.replay.files import load_report
from trainmon.schema.tick import Exit, Tick
from trainmon.session.outages import cut_short
from trainmon.sources import slurm_life
from trainmon.sources.followed import QueuedJob, Standing
from trainmon.sources.routes import Request, Route
from trainmon.sources.slurm import Step, step_started_by
from trainmon.sources.slurm_life import SlurmSource

PENDING, RUNNING = Standing("waiting", "PENDING", "Priority"), Standing("running", "RUNNING")
PREEMPTED = "slurmstepd: error: *** STEP 7.1 ON n1 CANCELLED AT 2026-01-01 DUE TO PREEMPTION ***"


def over(state, **more):
    return Standing("over", state, **more)


class Scripted:
    """Each list of answers holds until the job is joined again, and its last one is repeated."""

    name = "Slurm job 7"

    def __init__(self, nodes, *answers, said=""):
        self._answers, self._said, self._nodes = list(answers), said, nodes

    def standing(self):
        present = self._answers[0]
        return present.pop(0) if present[1:] else present[0]

    def may_run(self):
        return True

    def routes(self, request):
        self._answers.pop(0)
        said, self._said = self._said, ""
        command = ["sh", "-c", 'echo "$1" >&2; cat "$0"', str(self._nodes.pop(0)), said]
        return [Route("n1", [command])]

    def completed(self, round):
        return round


@pytest.fixture(autouse=True)
def without_waits(monkeypatch):
    monkeypatch.setattr(slurm_life, "steps_can_wait", lambda: True)
    for name in ("_GLANCE", "_SOONEST", "_LATEST", "_FOR_ITS_OWN_STEP", "_FOR_SLURMS_WORD"):
        monkeypatch.setattr(slurm_life, name, 0.0)


@pytest.fixture
def node(tmp_path):
    """What a collector sends of a trainer that ends, with no exit status to be seen."""
    ticks = t.job(t.STARVED, workers=1)
    last = Tick(ticks[-1].time + 1, ticks[-1].wall_time + 1, ticks[-1].job, ended=True)
    return saved([*ticks, last], tmp_path / "node.tmon")


def followed(job, tmp_path):
    told = []
    readings = list(SlurmSource(job, Request(None, None, False), True, told.append))
    return load_report(saved(readings, tmp_path / "job.tmon")), readings, told


def test_a_pending_job_is_awaited_and_followed_through_a_requeue(node, tmp_path):
    again = [each._replace(restarts=1) for each in (PENDING, PENDING, PENDING, RUNNING)]
    answers = [PENDING, PENDING, RUNNING], again, [over("TIMEOUT", restarts=1)]
    report, readings, told = followed(Scripted([node, node], *answers, said=PREEMPTED), tmp_path)
    assert told[0] == "Slurm job 7 is pending (Priority). Waiting; Ctrl-C stops."
    assert [each.exit.slurm_state for each in readings if each.ended] == ["PREEMPTED", "TIMEOUT"]
    (note,) = (each for each in report.notes if each.startswith("Slurm requeued the job at"))
    assert note.endswith("(PREEMPTED).")
    assert report.summary == "The job was ended: the scheduler's time limit was reached."
    assert (report.damage or None, cut_short(readings[-1])) == (None, None)
    waiting = "Slurm has requeued the job, which waits to run again."
    assert waiting in [each.summary for each in recorded(readings)[1]]
    replayed = trainmon("replay", tmp_path / "job.tmon")
    assert (replayed.returncode, "TIMEOUT" in replayed.stdout) == (0, True)


def test_the_screen_shows_the_jobs_id_the_wait_and_slurms_reason(node, tmp_path):
    again = [each._replace(restarts=1) for each in (PENDING, PENDING)]
    job = Scripted([node], [RUNNING], [*again, over("CANCELLED", restarts=1)])
    readings = [replace(e, job=replace(e.job, slurm_job="7")) for e in followed(job, tmp_path)[1]]
    waiting, ended = map(screen_of, recorded(readings)[1][-2:])
    assert ("job 7 " in waiting, "requeued the job" in waiting) == (True, True)
    assert "JOB ENDED" not in waiting
    assert "JOB ENDED: CANCELLED" in ended


@pytest.mark.parametrize(
    ("end", "crash"),
    [
        (over("COMPLETED"), None),
        (over("CANCELLED"), None),
        (over("PREEMPTED"), None),
        (over("FAILED", exit_status=3 << 8), "The job crashed with status 3."),
        (over("NODE_FAIL"), "The job was ended: one of its nodes failed."),
        (over("OUT_OF_MEMORY"), "The job crashed: host memory ran out."),
    ],
)
@pytest.mark.parametrize("slowly", [False, True])
def test_slurms_reason_says_whether_it_crashed(node, tmp_path, end, crash, slowly):
    completing = [Standing("completing", "COMPLETING")] * 3 * slowly
    report, _, _ = followed(Scripted([node], [RUNNING], [*completing, end]), tmp_path)
    assert (report.summary if report.verdict == "crashed" else None) == crash
    assert report.ending.slurm_state == end.state
    assert report.ending.last_stacks
    assert end.state in render_text(report)


def test_a_limit_that_comes_long_after_the_training_did_not_end_it(node, tmp_path):
    job = Scripted([node, os.devnull], [RUNNING], [RUNNING], [over("TIMEOUT")])
    report, readings, _ = followed(job, tmp_path)
    assert (report.verdict, cut_short(readings[-1])) == ("slow_workers", None)
    assert report.ending.summary.endswith("The Slurm job ended as TIMEOUT.")


def test_a_later_part_that_cannot_be_joined_is_not_passed_over(node, tmp_path):
    job = Scripted([node, os.devnull], [RUNNING], [RUNNING], [RUNNING, over("COMPLETED")])
    report, readings, _ = followed(job, tmp_path)
    assert cut_short(readings[-1]).startswith("A later part of Slurm job 7 was not watched.")
    assert cut_short(readings[-1]) in report.notes


def test_a_job_that_is_cancelled_in_the_queue_gets_one_error(tmp_path):
    with pytest.raises(UserError, match="ended as CANCELLED before any trainer was seen"):
        followed(Scripted([], [PENDING, over("CANCELLED")]), tmp_path)


def test_a_recording_that_slurm_cut_off_gets_its_end(tmp_path):
    path, store = tmp_path / "job.tmon", MemoryStore()
    writer = Writer(store, flush_after=0.0)
    for each in rounds([t.job(t.COMPUTING), t.job(t.COMPUTING)], a_node=1):
        writer.add(each)
    path.write_bytes(store.read(0, store.span[1]))
    assert load_report(path).damage
    for state in ("TIMEOUT", "CANCELLED"):  # Once it is finished, it stays as it is.
        add_the_end(path, state)
        report = load_report(path)
        assert (report.verdict, report.ending.slurm_state) == ("crashed", "TIMEOUT")
        assert (len(report.ranks), report.damage or None) == (2, None)


def test_no_rank_is_blamed_because_its_node_looked_a_second_sooner():
    def ending(seconds):
        ticks = t.job(t.COMPUTING, seconds=seconds)
        return [*ticks, Tick(seconds + 1.0, 1.8e9 + seconds + 1, ticks[0].job, ended=True)]

    *before, last = rounds([ending(10), ending(11)], a_node=1)
    report = t.report_of([*before, replace(last, ended=True, exit=Exit(1 << 8, None))])
    assert (report.summary, report.findings[0].ranks) == ("The job crashed with status 1.", [])


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """Puts a client on the path that runs a script."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def answers(client, script):
        (tmp_path / client).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / client).chmod(0o755)

    return answers


@pytest.mark.parametrize(
    ("later", "standing"),
    [
        ("echo '7|FAILED|2|768|NonZeroExitCode|'", ("over", "FAILED", 3 << 8)),
        ("echo '7|FAILED|2|3:0|NonZeroExitCode|'", ("over", "FAILED", 3 << 8)),
        ("echo '7|COMPLETED|2|0|None|'", ("over", "COMPLETED", None)),
        ("echo '7|SUSPENDED|2|0|None|'", ("waiting", "SUSPENDED", None)),
        ("echo 'error: Invalid job id specified' >&2; exit 1", ("over", None, None)),
        ("echo 'Unable to contact slurm controller' >&2; exit 1", ("running", "RUNNING", None)),
    ],
)
def test_what_squeue_says(answers, later, standing):
    answers("squeue", "echo '7|RUNNING|2|0|None|'")
    job = QueuedJob("7")
    answers("squeue", later)
    found = job.standing()
    assert (found.stage, found.state, found.exit_status, found.restarts) == (*standing, 2)


def test_an_array_needs_a_task_unless_only_one_runs(answers):
    pending = "echo '7_[2-9]|PENDING|0|0|Resources|'"
    answers("squeue", f"{pending}; echo '7_1|RUNNING|0|0|None|'")
    assert QueuedJob("7").name == "Slurm job 7_1"
    answers("squeue", pending)
    with pytest.raises(UserError, match=r"Give one of its tasks: 7_\[2-9\]"):
        QueuedJob("7")


def test_a_step_is_known_by_the_host_and_pid_of_its_srun(answers):
    line = "echo 'StepId=7_3.{} UserId=0 State=RUNNING NodeList={} Nodes=1 SrunHost:Pid={}:{}'"
    here = socket.gethostname()
    steps = (0, "n1", "elsewhere", 50), (1, "n2", here, 500), (2, "n3", here, 50)
    listed = "; ".join(line.format(*each) for each in steps)
    answers("scontrol", f'[ "$2" = hostnames ] && exec echo "$3"; {listed}')
    assert step_started_by([50], "9") == Step("7_3", "2", ("n3",))
    assert step_started_by([5], "9") is None


def test_a_file_that_cannot_be_made_is_refused_before_the_wait(answers, node):
    answers("squeue", "echo '7|PENDING|0|0|Priority|'")
    done = trainmon("record", "--slurm", "7", "-o", node)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "exists already" in done.stderr
