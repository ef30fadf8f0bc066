"""Lost connections, through --via. tests/cluster cuts a real ssh."""

import os
import subprocess
import sys
import time

import psutil
import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.processes import TRAINMON, running, trainmon
from tests.support.recordings import report_once, saved
from tests.support.rounds import rank, rounds, stepping
from trainmon.render.metrics import ReportMetrics
from trainmon.replay.files import load_report
from trainmon.schema.round import Outage
from trainmon.session.watch import Watch
from trainmon.sources.routes import JOB_GONE, Request, Sighting, by_ssh


@pytest.mark.parametrize(
    ("second_time", "status", "words"),
    [
        ('exec "$@"', 0, "No readings for"),
        ("echo 'refused: TOKEN=S3CRET-2' $token >&2", 2, "No readings since"),
        ("echo 'trainmon: No such option: --resume' >&2", 2, "too old to resume"),
    ],
)
def test_a_collector_that_is_stopped(busy, tmp_path, second_time, status, words):
    prefix, path = tmp_path / "enter", tmp_path / "job.tmon"
    prefix.write_text(
        f'#!/bin/sh\ntoken=$1; shift\nmkdir "$0.once" 2>/dev/null && exec "$@"\n{second_time}\n'
    )
    prefix.chmod(0o755)
    command = [*TRAINMON, "record", str(busy.pid), f"--via={prefix} S3CRET-1", "-o", path]
    found = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    with running(command, env=found, stderr=subprocess.PIPE, text=True) as recorder:
        report_once(path, lambda report: report.nodes)
        psutil.Process(recorder.pid).children()[0].terminate()
        tried = ("No readings for", "refused", "too old")
        report = report_once(path, lambda report: any(each in str(report.notes) for each in tried))
        if report.nodes[0].state != "failed":
            recorder.terminate()
        said = recorder.stderr.read()
    report = load_report(path)
    assert (recorder.returncode, words in str(report.notes)) == (status, True)
    assert "S3CRET" not in said + repr(report)


def test_a_later_process_with_the_same_pid_is_not_the_job(busy):
    seen = Sighting((busy.pid,), time.time() - 3600)
    done = trainmon(*Request(None, 1.0, False, resumes=seen).arguments(), stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout, done.stderr) == (2, "", f"trainmon: {JOB_GONE}\n")


def test_only_the_first_connection_may_ask_for_a_password():
    first = by_ssh("gpu-7", Request(42, 60.0, False), alone=True)
    again = first.resume(Sighting((43,), 5.0), 20.0)
    assert (first.may_prompt, again.may_prompt) == (True, False)
    assert "BatchMode=yes" in set(again.attempts[0]) - set(first.attempts[0])
    assert again.attempts[0][-1].endswith("--duration 20.000000 --resume 42,43@5.000")


def with_a_gap(ticks=None, since=60, until=100):
    """The link is down between these times."""
    for each in rounds([ticks or rank(stepping((t.FORWARD, 0.4), (t.BACKWARD, 0.6)), seconds=130)]):
        (node,), began = each.nodes, each.wall_time - each.time
        if since < each.time < until:
            node = replace(node, ticks=(), state="silent", unheard_since=began + since)
        elif each.time >= until:
            node = replace(node, reconnections=1, outages=(Outage(began + since, began + until),))
        yield replace(each, nodes=(node,))


def test_a_snapshot_keeps_what_it_read_before_a_gap():
    ticks = t.job(t.STARVED, workers=1, seconds=17) + t.job(t.COMPUTING, workers=1, seconds=26)[18:]
    report = t.report_of(with_a_gap(ticks, 17, 21))
    assert (report.verdict, report.window.seconds) == ("slow_workers", 26)
    assert report.phases["data"] == pytest.approx(0.8 * 17 / 23, abs=0.02)


@pytest.mark.parametrize("seconds", [120, 900])
def test_time_with_the_link_down_is_not_time_without_loss(tmp_path, seconds):
    ticks = t.job(t.STARVED, workers=1, seconds=seconds, samples=20)
    report = load_report(
        saved(with_a_gap(ticks, seconds / 4, 3 * seconds / 4), tmp_path / "a.tmon")
    )
    assert report.findings[0].cost == pytest.approx(0.8, abs=0.02)
    assert not report.summary.startswith("For ")


def test_a_snapshot_whose_node_is_lost_reports_and_fails(busy, tmp_path):
    prefix = tmp_path / "enter"
    prefix.write_text('#!/bin/sh\nmkdir "$0.once" 2>/dev/null && exec timeout -s KILL 5 "$@"\n')
    prefix.chmod(0o755)
    found = os.environ | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    done = trainmon("snapshot", str(busy.pid), f"--via={prefix}", "--duration=7", env=found)
    assert (done.returncode, "stop early" in done.stderr) == (2, True)
    assert "No readings since" in done.stdout


def test_a_report_covers_both_sides_of_a_gap_and_marks_it(tmp_path):
    report = load_report(saved(with_a_gap(), tmp_path / "job.tmon"))
    assert report.window.seconds >= 129
    assert report.steps.per_second == pytest.approx(t.STEP_RATE, rel=0.05)
    assert sum(note.startswith("node0: No readings for 40 s") for note in report.notes) == 1


def test_the_last_figures_do_not_stand_for_a_gap():
    watch = Watch(30.0)
    for each in list(with_a_gap())[:80]:
        watch.add(each, every=10.0)
    names = {family.name for family in ReportMetrics(watch.report).collect()}
    assert "trainmon_node_up" in names
    assert not names & {"trainmon_steps_per_second", "trainmon_phase_ratio"}
