import json

import pytest

from tests.support import ticks as t
from trainmon import units
from trainmon.render.formats import render
from trainmon.schema.tick import Job, Missing

HOSTILE = "train.py --dir [/data/x] <script>alert(1)</script> | @all"


def test_the_json_keeps_its_public_fields():
    report = json.loads(render(t.report_of(t.job(t.STARVED, workers=1)), "json"))
    assert (report["schema"], report["verdict"]) == (1, "slow_workers")
    steps = {"per_second": 5.0, "source": "counter", "samples_per_second": None, "margin": 0}
    assert report["steps"].items() >= steps.items()
    assert report["phases"] == {"data": 0.8, "forward": 0.07, "backward": 0.13}
    assert report["missing"] == []
    (finding,) = report["findings"]
    fields = ["kind", "summary", "cost", "speedup", "location", "rank", "evidence", "advice"]
    assert finding.keys() >= set(fields)
    assert list(finding["speedup"]) == ["low", "high"]
    location = {"file": "/work/data.py", "line": 7, "function": "__getitem__", "text": None}
    assert finding["location"] == location


def test_text_from_the_job_stays_text_in_markdown():
    text = render(t.report_of(t.job(t.STARVED, workers=1, job=Job(100, "h", HOSTILE))), "md")
    assert r"--dir \[/data/x\] \<script\>alert(1)\</script\> \| \@all" in text


@pytest.mark.parametrize("format", ["text", "html"])
def test_a_report_with_nothing_readable_gives_the_reason_and_no_zeros(format):
    missing = (Missing("stacks", "Refused."),)
    ticks = t.job({}, tracks=(), processes=(), host=None, missing=missing)
    text = render(t.report_of(ticks), format)
    assert "Refused." in text
    assert "0 B/s" not in text
    assert "read -, write -" in text


def test_units():
    assert [units.size(n) for n in (0, 999, 2048, 999_999, None)] == [
        "0 B",
        "999 B",
        "2.0 kB",
        "1.0 MB",
        "-",
    ]
    assert [units.number(n) for n in (0, 0.034, 4.62, 123.4)] == ["0.0", "0.034", "4.6", "123"]
    assert units.core_list([8, 0, 1, 2, 3]) == "0-3,8"
