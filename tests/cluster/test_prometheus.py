import json
import re
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace
from prometheus_client import generate_latest

from tests.support.processes import TRAINMON, script_path, wait_until
from tests.support.torchrun import free_port
from trainmon.demo.scenarios import RECORDING
from trainmon.render.metrics import ReportMetrics
from trainmon.replay.files import load_report
from trainmon.schema.report import HANGS

PAGE = Path(__file__).parents[2] / "docs" / "metrics.md"
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url):
    try:
        with _direct.open(url) as answer:
            return answer.read().decode()
    except urllib.error.URLError:
        return ""


@pytest.fixture
def rules(tmp_path):
    (text,) = re.findall(r"```yaml\n(groups:.*?)```", PAGE.read_text(), re.DOTALL)
    (tmp_path / "rules.yml").write_text(text)
    return tmp_path / "rules.yml"


def test_prometheus_scrapes_a_straggler_and_the_docs_alert_on_it(launch, rules, tmp_path):
    subprocess.run(["promtool", "check", "rules", rules], check=True)
    job, ours, theirs = (
        launch(sys.executable, script_path("ranks.py"), "spawn", "slow"),
        free_port(),
        free_port(),
    )
    job.ranks(2)
    launch(*TRAINMON, "record", job.pid, "--metrics-port", ours)
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [
            {"job_name": "t", "static_configs": [{"targets": [f"127.0.0.1:{ours}"]}]}
        ],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    launch(
        "prometheus",
        f"--config.file={tmp_path}/prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{theirs}",
        "--log.level=error",
    )

    def query(text):
        answer = get(f"http://127.0.0.1:{theirs}/api/v1/query?query={urllib.parse.quote(text)}")
        return json.loads(answer)["data"]["result"] if answer else []

    alerts = wait_until(lambda: query('ALERTS{kind!="",kind!="cpu_limited"}'), "an alert")
    (alert,) = (each for each in alerts if each["metric"]["kind"] == "straggler")
    assert (alert["metric"]["alertname"], alert["metric"]["rank"]) == ("TrainingSlow", "1")
    assert len(query("trainmon_steps_per_second > 0")) == 2
    page = get(f"http://127.0.0.1:{ours}/metrics")
    subprocess.run(["promtool", "check", "metrics"], input=page.encode(), check=True)


def test_every_hang_every_failure_and_a_slight_slowing_down_raise_one_alert(rules, tmp_path):
    report = load_report(RECORDING)
    cases = [(kind, 1.0, "TrainingHangs") for kind in HANGS]
    cases += [("slowing_down", cost, "TrainingSlowsDown") for cost in (0.1, 0.5)]
    cases += [("crashed", 1.0, "TrainingCrashed"), ("diverged", 1.0, "TrainingDiverged")]
    cases += [("time_limit", 0.0, "TrainingHitsTimeLimit")]
    cases += [("resource_limit", 0.0, "TrainingHitsResourceLimit")]
    tests = []
    for kind, cost, alert in cases:
        finding = replace(report.findings[0], kind=kind, cost=cost)
        metrics = ReportMetrics(partial(replace, report, verdict=kind, findings=[finding]))
        lines = generate_latest(metrics).decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if line.startswith("trainmon_finding"))
        firing = {
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
            "eval_time": "20m",
            "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1}],
        }
        later = " stale" if kind == "crashed" else "+0x30"  # A crash is scraped only once.
        series = [{"series": name, "values": value + later} for name, value in samples]
        tests.append({"interval": "1m", "input_series": series, "promql_expr_test": [firing]})
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(rules)], "tests": tests}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)
