"""--via, --host and --metrics-port, as far as they need no server. tests/cluster has the rest."""

import json
import os
import shlex
import socket
import subprocess
import sys
import urllib.request

import pytest

from tests.support.processes import TRAINMON, collectors, running, trainmon, wait_until
from trainmon.errors import UserError
from trainmon.schema.round import ticks_in
from trainmon.sources.remote import RemoteSource
from trainmon.sources.routes import Request, Route, by_prefix, by_ssh, host_and_pid, hosts_in


def via(folder, name, script):
    """A prefix that does `script` first, and then runs what follows it."""
    path = folder / name
    path.write_text(f'#!/bin/sh\n{script}\nexec "$@"\n')
    path.chmod(0o755)
    return f"--via={shlex.quote(str(path))}"


def test_nodes_that_fail_are_named_and_the_others_go_on(busy, tmp_path):
    prefixes = (
        via(tmp_path, "with a banner", "echo 'Welcome! [Quota: 99%]'"),
        via(tmp_path, "bare", "echo 'sh: trainmon: not found' >&2; exit 127"),
        via(tmp_path, "failing", "echo 'trainmon: No job is here.' >&2; exit 2"),
        via(tmp_path, "endless", "exec yes"),
    )
    done = trainmon("snapshot", busy.pid, *prefixes, "--duration=1", "--format=json")
    report = json.loads(done.stdout)
    assert report["hot_lines"][0]["location"]["file"].endswith("busy.py")
    assert [node["state"] for node in report["nodes"]] == ["ended", "failed", "failed", "failed"]
    notes = "\n".join(report["notes"])
    for said in ("login banner", "not installed", "No job is here", "not a trainmon recording"):
        assert said in notes


def test_a_prefix_keeps_its_secrets_out_of_names_and_errors(busy, tmp_path):
    works = via(tmp_path, "works", "shift")
    echoes = via(tmp_path, "echoes", 'echo "refused: $1 $2 key=S3CRET-own" >&2; exit 1')
    prefixes = (
        f"{works} --token=S3CRET-1",
        f"{echoes} -pS3CRET-2 'a S3CRET/3'",
        f"{echoes} -pS3CRET-4 'a S3CRET/5'",
        "--via=TOKEN=S3CRET-6 env",
    )
    done = trainmon("snapshot", busy.pid, *prefixes, "--duration=1", "--format=json")
    nodes = json.loads(done.stdout)["nodes"]
    assert "S3CRET" not in done.stdout + done.stderr
    assert len({node["name"] for node in nodes}) == 4
    assert nodes[1]["problem"].startswith("refused: ")


@pytest.mark.parametrize(
    ("prefix", "name"),
    [
        ("kubectl exec -i trainer-0 --", "kubectl exec -i trainer-0"),
        ("kubectl --token=S3CRET exec -i pod-1 --", "kubectl --token=*** exec -i pod-1"),
        ("oc --as S3CRET -n ml exec pod-1 -c main --", "oc --as … -n ml exec pod-1 -c main"),
        ("kubectl exec pod-1 -- env A=S3CRET S3CRET", "kubectl exec pod-1 -- env A=… …"),
        ("sudo docker exec -i -e A=S3CRET 3f2a9c", "sudo docker exec -i -e … 3f2a9c"),
        ("sshpass -p 846291 ssh -p 22 ana@gpu-7", "sshpass -p … ssh -p 22 ana@gpu-7"),
        ("./enter S3CRET 3", "./enter … 3"),
        ("", "this host"),
    ],
)
def test_a_node_is_named_by_what_is_harmless_in_its_prefix(prefix, name):
    assert by_prefix(prefix, Request(None, None, False), alone=True).name == name


def test_a_prefix_that_cannot_be_split_is_not_repeated():
    with pytest.raises(UserError, match="No closing quotation") as refusal:
        by_prefix("kubectl --token='S3CRET", Request(None, None, False), alone=True)
    assert "S3CRET" not in str(refusal.value)


def test_what_a_collector_of_0_2_sends_is_filtered_here(busy, monkeypatch):
    older = (
        "import runpy, trainmon.probes.linux.target as t, trainmon; trainmon.__version__ = '0.2.0';"
        "t.shown_command = lambda *_: 'python a.py --db S3CRET'; runpy.run_module('trainmon')"
    )
    monkeypatch.setattr("trainmon.sources.connection.__version__", "0.3.0")
    command = [sys.executable, "-c", older, *Request(busy.pid, 1.5, False).arguments()]
    rounds = list(RemoteSource([Route("old", [command])]))
    assert "S3CRET" not in repr(rounds)
    assert rounds[-1].job.command == "python a.py --db …"
    assert {line.text for each in rounds for t in ticks_in(each) for line in t.lines} == {""}


@pytest.mark.alone  # It would see the collectors of other tests.
def test_a_collector_ends_when_we_are_killed(busy, tmp_path):
    command = [*TRAINMON, "record", str(busy.pid), "--via=env", "-o", tmp_path / "job.tmon"]
    with running(command) as recorder:
        wait_until(collectors, "the collector to start")
        recorder.kill()
    assert wait_until(lambda: not collectors(), "the collector to end")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("gpu-7", ("gpu-7", None)),
        ("ana@gpu-7.lab:42", ("ana@gpu-7.lab", 42)),
        ("[fe80::1]:42", ("fe80::1", 42)),
    ],
)
def test_a_host_may_have_a_user_and_a_pid(text, parts):
    assert host_and_pid(text) == parts


def test_hosts_may_be_listed_with_commas():
    assert hosts_in(["a, b:7,", "c", "a"]) == [("a", None), ("b", 7), ("c", None)]


@pytest.mark.parametrize("text", ["-oProxyCommand=x", "a@-x", "-a@x", "a b", "a;b", "", "a:b"])
def test_a_host_cannot_be_an_option_or_a_command(text):
    with pytest.raises(UserError, match="is not HOST"):
        host_and_pid(text)


def test_our_own_path_reaches_the_remote_shell_as_one_word(tmp_path, monkeypatch):
    script = tmp_path / "it's $HOME; x" / "trainmon"
    script.parent.mkdir()
    script.write_text('#!/bin/sh\necho "$@"\n')
    script.chmod(0o755)
    monkeypatch.setattr("sys.executable", str(script.with_name("python")))
    *ssh, line = by_ssh("gpu-7", Request(42, None, False), alone=True).attempts[0]
    assert ssh[-2:] == ["--", "gpu-7"]
    assert os.popen(line).read() == "record 42 -o - --collector\n"


def test_metrics_are_on_loopback_and_leave_out_what_is_unknown(busy):
    command = [*TRAINMON, "record", str(busy.pid), "--metrics-port=0"]
    with running(command, stderr=subprocess.PIPE, text=True) as recorder:
        url = next(line for line in recorder.stderr if "Metrics are at" in line).split()[-1]
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open

        def scraped():
            with fetch(url) as answer:
                return "trainmon_verdict{" in (text := answer.read().decode()) and text

        text = wait_until(scraped, "the first report")
        recorder.terminate()
    assert url.startswith("http://127.0.0.1:")
    assert "trainmon_gpu_idle_ratio{" not in text


def test_a_port_that_is_taken_is_one_error(busy, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port, path = server.getsockname()[1], tmp_path / "job.tmon"
        done = trainmon("record", busy.pid, "--metrics-port", port, "-o", path)
    assert (done.returncode, path.exists()) == (2, False)
    assert done.stderr.endswith(f"port {port}: address already in use.\n")
