"""`top` through ssh, within Slurm jobs, and as an exporter."""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import urllib.parse
from pathlib import Path

import pytest
from prometheus_client import generate_latest

from tests.cluster.test_prometheus import get
from tests.support.crowd import crowd
from tests.support.processes import TRAINMON, script_path, trainmon, wait_until
from tests.support.terminal import Terminal
from tests.support.top_rows import cards, row
from tests.support.torchrun import free_port
from trainmon.render.top_metrics import TopMetrics
from trainmon.schema.top import Top

ASSETS = Path(__file__).parents[2] / "assets"
RULES, UNIT = ASSETS / "gpu-hours.rules.yml", ASSETS / "trainmon-top.service"
QUERIES = dict(re.findall(r"record: (\S+)\s+expr: (.*)", RULES.read_text()))
needs_root = pytest.mark.skipif(os.geteuid(), reason="namespaces and other users need root")


def test_several_hosts_give_one_table_whatever_some_of_them_do(server, launch):
    job = launch(
        sys.executable, script_path("cpu_loop.py"), "--items=heavy", "--model=tiny"
    ).ready()
    done = trainmon("top", "--host=chatty,node1", "--host=refusing", env=server.env)
    rows = re.findall(rf"(?m)^(\S+) +{job.pid} .* (slow_workers|cpu_limited) ", done.stdout)
    assert [host for host, _ in rows] == ["chatty"], done.stdout  # Both names lead to one machine.
    assert re.search("refusing: .*Connection refused", done.stderr)
    assert done.returncode == 2


def test_the_screen_reconnects_and_opens_a_job_on_another_host(server, launch, tmp_path):
    job = launch(sys.executable, script_path("cpu_loop.py")).ready()
    terminal = Terminal(tmp_path, [*TRAINMON, "top", "--host=node1"], env=server.env)
    try:
        terminal.wait_for(f"PID {job.pid} ")
        with server.down("node1"):
            terminal.wait_for("node1: The connection was lost.")
        terminal.wait_for(f"PID {job.pid} ")
        terminal.press("Enter")
        terminal.wait_for("Esc all jobs")
        terminal.press("Escape")
        terminal.wait_for("trainmon top")
        terminal.press("q")
        terminal.wait_for("exit status 0")
    finally:
        terminal.close()


@needs_root
def test_all_slurm_jobs_of_the_user_are_shown_and_end_as_they_would_have(cluster, tmp_path):
    train = f"{sys.executable} {script_path('cpu_loop.py')} --model=tiny --items=heavy"
    script = f"{train} & until [ -e {tmp_path}/end ]; do sleep 0.2; done"
    jobs = {cluster.submit(script, f"--nodelist={node}"): node for node in ("n1", "n2")}
    wait_until(lambda: all(map(cluster.output, jobs)), "the jobs to step")
    done = trainmon("top", "--slurm", "--format=json", env=cluster.env)
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)["jobs"]
    assert sorted((each["slurm_job"], each["host"]) for each in rows) == sorted(jobs.items())
    assert all(each["steps_per_second"] for each in rows)

    terminal = Terminal(tmp_path, [*TRAINMON, "top", "--slurm"], env=cluster.env)
    try:
        terminal.wait_for("2 jobs")
        terminal.press("Enter")
        terminal.wait_for("Esc all jobs")
        terminal.press("Escape")
        terminal.wait_for("2 jobs")
        (tmp_path / "end").touch()
        wait_until(lambda: {*map(cluster.state, jobs)} == {"COMPLETED"}, "the jobs to end", 0.3)
        terminal.wait_for("No training job")
    finally:
        terminal.close()
    for job in jobs:
        assert "DerivedExitCode=0:0" in cluster.run("scontrol", "-d", "show", "job", job)


@needs_root
def test_prometheus_sums_the_hours_of_an_exporter_with_the_rights_of_the_unit(launch, tmp_path):
    unit, ours, theirs = configparser.ConfigParser(), free_port(), free_port()
    unit.read(UNIT)
    command = (
        unit["Service"]["ExecStart"].replace("9401", str(ours)).replace("0.0.0.0", "127.0.0.1")
    )
    rights = unit["Service"]["AmbientCapabilities"].lower().replace("cap_", "+").replace(" ", ",")
    user = "--reuid=65534", "--regid=65534", "--clear-groups"
    prefix = "setpriv", *user, f"--inh-caps={rights}", f"--ambient-caps={rights}"
    targets = [{"job_name": "t", "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}]}]
    config = {"global": {"scrape_interval": "1s"}, "scrape_configs": targets}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config | {"rule_files": [str(RULES)]}))

    def query(name):
        text = urllib.parse.quote(QUERIES[name])
        answer = get(f"http://127.0.0.1:{theirs}/api/v1/query?query={text}")
        results = json.loads(answer)["data"]["result"] if answer else []
        return {label: float(e["value"][1]) for e in results for label in e["metric"].values()}

    with crowd([("hanging", 0), ("none", 1)]) as (jobs, host):
        os.chmod(host["SIM_GPU_STATE"], 0o666)
        launch(*prefix, *TRAINMON, *shlex.split(command)[1:], env=host)
        launch(
            "prometheus",
            f"--config.file={tmp_path}/prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{theirs}",
            "--log.level=error",
        )
        by_kind = "kind:trainmon_lost_gpu_hours:1d"
        wait_until(lambda: any(query(by_kind).values()), "hours to be lost", every=0.5)
        assert list(query(by_kind)) == ["blocked"]
        lost, held = (query(f"user:trainmon_{each}_gpu_hours:1d") for each in ("lost", "held"))
        assert 0 < lost["root"] < held["root"]
        page = get(f"http://127.0.0.1:{ours}/metrics")
    assert all(f'pid="{job.pid}"' in page for job in jobs)
    assert "/" not in page
    assert ".py" not in page
    subprocess.run(["promtool", "check", "metrics"], input=page.encode(), check=True)


def test_the_queries_give_the_hours_of_a_day_on_two_nodes_across_a_restart(tmp_path):
    nodes = {
        "a": [
            row(1, "slow_workers", 0.25, gpus=cards(0, 1, 2, 3)),
            row(2, "healthy", gpus=cards(4)),
        ],
        "b": [
            row(1, "checkpoint", 0.5, gpus=cards(0)),
            row(2, "blocked", 1, gpus=cards(1), user="bo"),
        ],
    }
    series = []
    for node, jobs in nodes.items():
        metrics = TopMetrics()
        for time in (0, 60):
            metrics.add(Top(jobs=jobs), time)
        for name, a_minute in re.findall(
            r"(?m)^(\w+_total.*)} (.*)", generate_latest(metrics).decode()
        ):
            values = f"0+{a_minute}x720 {a_minute}+{a_minute}x719"
            series.append({"series": f'{name},instance="{node}"}}', "values": values})
    hours = {
        "kind:trainmon_lost_gpu_hours:1d": {"slow_workers": 24, "checkpoint": 12, "blocked": 24},
        "user:trainmon_lost_gpu_hours:1d": {"ada": 36, "bo": 24},
        "user:trainmon_held_gpu_hours:1d": {"ada": 144, "bo": 24},
    }
    checks = [
        {
            "expr": f"round({QUERIES[name]})",
            "eval_time": "24h",
            "exp_samples": [
                {"labels": f'{{{name.partition(":")[0]}="{label}"}}', "value": value}
                for label, value in wanted.items()
            ],
        }
        for name, wanted in hours.items()
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "test.yml").write_text(json.dumps({"tests": [test]}))
    subprocess.run(["promtool", "check", "rules", RULES], check=True)
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd's tools")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/trainmon/bin/trainmon", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, UNIT.name in done.stderr) == (0, False), done.stderr
