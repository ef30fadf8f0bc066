import json
import math
import os
import signal
import subprocess
import sys

import pytest

from tests.support.processes import TRAINMON, collectors, line_of, running, trainmon, wait_until
from tests.support.recordings import report_once
from tests.support.terminal import Terminal
from trainmon.recording.reader import Recording
from trainmon.replay.files import load_report


def hosts(*names):
    return [f"--host={name}" for name in names]


def gaps(report):
    return [note for note in report.notes if "No readings for" in note]


def states(report):
    return [node.state for node in report.nodes]


@pytest.mark.skipif(os.geteuid(), reason="hiding trainmon from one host needs root")
def test_one_report_for_all_nodes_whatever_some_of_them_do(server, node):
    first, second = node(0, "slow").ready, node(1, "slow").ready
    names = f"node1:{first().pid}", f"chatty:{second().pid}", "bare", "refusing"
    done = trainmon("snapshot", *hosts(*names), "--duration=6", "--format=json", env=server.env)
    report = json.loads(done.stdout)
    finding = report["findings"][0]
    assert (finding["kind"], finding["rank"]) == ("straggler", 1)
    assert finding["location"]["line"] == line_of("ranks.py", "# slow")
    assert [row["node"] for row in report["ranks"]] == ["node1", "chatty"]
    notes = "\n".join(report["notes"])
    assert "chatty: It printed a login banner" in notes
    assert "bare: trainmon is not installed there" in notes
    assert "Connection refused" in report["nodes"][3]["problem"]


def test_a_node_that_stalls_returns_and_drops_out(server, node, tmp_path):
    jobs, path = [node(0), node(1)], tmp_path / "job.tmon"
    names = (f"node{number}:{job.ready().pid}" for number, job in enumerate(jobs, 1))
    command = [*TRAINMON, "record", *hosts(*names), "-o", path]
    with running(command, env=os.environ | server.env) as recorder:
        report_once(path, lambda report: states(report) == ["live", "live"])
        server.stall("node2")
        report = report_once(path, lambda report: states(report) == ["live", "silent"])
        assert [row.state == "silent" for row in report.ranks] == [False, True]
        server.resume("node2")
        report_once(path, lambda report: states(report) == ["live", "live"])
        with server.down("node2"):
            report = report_once(path, lambda report: "denied" in str(report.nodes[1].problem))
            assert states(report) == ["live", "silent"]
            wait_until(lambda: len(collectors()) <= 2, "the collector of node2 to end")
        report = report_once(path, lambda report: gaps(report) and len(report.ranks) == 2)
        assert [note.split(":")[0] for note in gaps(report)] == ["node2"]
        recorder.send_signal(signal.SIGKILL)


@pytest.fixture
def plain(launch, tmp_path):
    (tmp_path / "plain.py").write_text("print(flush=True)\nwhile True: __import__('time').sleep(1)")
    return launch(sys.executable, tmp_path / "plain.py").ready()


def recording(server, job, path, *options):
    command = [*TRAINMON, "record", f"--host=node1:{job.pid}", "-o", path, *options]
    return running(command, env=os.environ | server.env, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("cut", ["drop", "stall"])
def test_the_only_link_is_made_again_and_the_jobs_end_is_recorded(server, plain, tmp_path, cut):
    path = tmp_path / "job.tmon"
    with recording(server, plain, path) as recorder:
        report_once(path, lambda report: report.nodes)
        getattr(server, cut)("node1")
        report_once(path, gaps)
        plain.end()
        assert recorder.wait() == 0
        server.resume("node1")
    report = load_report(path)
    assert (len(gaps(report)), report.window.job_ended) == (1, True)


def test_a_link_that_is_down_when_the_duration_ends_gives_status_2(server, plain, tmp_path):
    path = tmp_path / "job.tmon"
    with recording(server, plain, path, "--duration=12") as recorder:
        report_once(path, lambda report: report.nodes)
        with server.down("node1"):
            said = recorder.stderr.read()
    assert recorder.returncode == 2
    assert "The readings of node1 stop early" in said.splitlines()[-1]
    assert any("No readings since" in note for note in load_report(path).notes)


def test_a_job_that_ends_unseen_gives_status_2(server, plain, tmp_path):
    path = tmp_path / "job.tmon"
    with recording(server, plain, path) as recorder:
        report_once(path, lambda report: report.nodes)
        with server.down("node1"):
            plain.end()
            report_once(path, lambda _: unheard_for(path) > 11)
        said = recorder.stderr.read()
    assert recorder.returncode == 2
    assert said.endswith("The job ended while the connection was down.\n")


def unheard_for(path):
    last = list(Recording.open(path).each_tick(0, math.inf))[-1]
    return last.wall_time - (last.nodes[0].unheard_since or math.inf)


def test_a_list_of_hosts_and_a_config_with_a_remote_command(server, plain):
    arguments = plain.pid, "--host", "preset, node2", "--duration=1", "--format=json"
    nodes = json.loads(trainmon("snapshot", *arguments, env=server.env).stdout)["nodes"]
    assert [(n["name"], n["state"]) for n in nodes] == [("preset", "ended"), ("node2", "ended")]


def test_the_screen_over_two_hosts_shows_a_desync(server, node, tmp_path):
    jobs = [node(0), node(1)]
    names = [f"node{number}:{job.ready().pid}" for number, job in enumerate(jobs, 1)]
    (jobs[1].folder / "branch").touch()
    terminal = Terminal(tmp_path, [*TRAINMON, "attach", *hosts(*names)], env=server.env)
    try:
        assert "2 ranks on 2 nodes" in terminal.wait_for("rank 1 in barrier")
        terminal.press("q")
        terminal.wait_for("exit status 0")
    finally:
        terminal.close()


def test_without_a_pid_the_hosts_one_job_is_found_and_two_routes_to_it_count_once(server, node):
    job = node(0, "spawn")
    pids = [own[0] for own in job.ranks(2).values()]
    arguments = *hosts("node1", "node2"), "--duration=2", "--format=json"
    report = json.loads(trainmon("snapshot", *arguments, env=server.env).stdout)
    assert [row["pid"] for row in report["ranks"]] == pids
    assert any("shows the same processes as" in note for note in report["notes"])


@pytest.mark.parametrize(
    ("host", "reason"),
    [("node1:99999999", "node1: There is no process with PID"), ("refusing", "Connection refused")],
)
def test_when_no_node_answers_that_is_the_one_error(server, host, reason):
    done = trainmon("snapshot", *hosts(host), env=server.env)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert reason in done.stderr
