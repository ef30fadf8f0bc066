"""Waits for the evidence on a live job. What is waited for never depends on the wanted answer."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

from trainmon.schema.report import Kind

UNDECIDED = ("unknown", "starting")
_PRINT_REPORTS = [sys.executable, Path(__file__).with_name("print_reports.py")]
_PATIENCE = 60
_QUEUED = 0.1
_NEIGHBOURS = "Other processes"


def reports_until(job, enough, env=None, prefix=()):
    """Every report of one watch, up to the first that has `enough` evidence."""
    command, reports = [*prefix, *_PRINT_REPORTS, str(job.pid), str(_PATIENCE)], []
    with subprocess.Popen(command, env=os.environ | (env or {}), stdout=subprocess.PIPE) as watch:
        try:
            for line in watch.stdout:
                reports.append(json.loads(line))
                if enough(reports[-1]):
                    return reports
        finally:
            watch.kill()
            print(json.dumps(reports[-1:]))  # pytest shows it when a test fails.
    raise AssertionError(f"The evidence never came: {[each['summary'] for each in reports[-1:]]}")


def sampled(seconds=3, samples=100):
    def enough(report):
        window = report["window"]
        return window["seconds"] >= seconds and (window["samples"] or 0) >= samples

    return enough


def judged(job, seconds=3, samples=100, **options):
    """The first report with a verdict that rests on that much."""

    def enough(report):
        return report["verdict"] not in UNDECIDED and sampled(seconds, samples)(report)

    return reports_until(job, enough, **options)[-1]


def decided_lines(lines):
    """Of `attach`'s plain lines, those with a verdict on the job and not on its neighbours."""
    decided = {*get_args(Kind), "healthy"}
    own = (line for line in lines if f"cpu_limited: {_NEIGHBOURS}" not in line)
    return [line for line in own if decided & set(re.findall(r" (\w+): ", line)[:1])]


def own_findings(report):
    """Without the neighbours that a busy host rightly adds, if the job did queue for a core."""
    queued = any((row["queued"] or 0) >= _QUEUED for row in report["processes"])
    return [each for each in report["findings"] if not (queued and _blames_neighbours(each))]


def _blames_neighbours(finding):
    return finding["kind"] == "cpu_limited" and finding["summary"].startswith(_NEIGHBOURS)


def own_kinds(report):
    return [finding["kind"] for finding in own_findings(report)]


def leading(report):
    """The kind and the line of the job's first finding."""
    assert own_findings(report), report["summary"]
    first = own_findings(report)[0]
    return first["kind"], first["location"] and first["location"]["line"]
