"""Which files `-o` may replace."""

import json
from functools import cache
from pathlib import Path
from typing import get_args

import pytest

from tests.support import ticks as t
from trainmon.render.comparison import render_comparison
from trainmon.render.formats import Format, render
from trainmon.render.recognise import is_report
from trainmon.replay.compare import compare
from trainmon.replay.files import load_report

KEPT = Path(__file__).parents[1] / "recording"
LOG = "epoch 1: loss 0.31\n"


@cache
def written():
    reports = [load_report(KEPT / f"format-{n}.tmon") for n in (1, 2)]
    reports += [t.report_of(t.job(each)) for each in (t.COMPUTING, {t.IMPORTING: 1.0})]
    texts = [render(report, format) for report in reports for format in get_args(Format)]
    for other in reports:
        result = compare(reports[0], other, ("a.tmon", "b.tmon"))
        texts += [render_comparison(result, format) for format in ("text", "md", "json")]
    return texts


@pytest.fixture
def replaceable(tmp_path):
    def replaceable(text):
        (tmp_path / "file").write_text(text)
        return is_report(tmp_path / "file")

    return replaceable


def test_every_report_in_every_format_is_one(replaceable):
    assert [text for text in written() if not replaceable(text)] == []
    assert is_report(KEPT / "schema-1.json")


@pytest.mark.parametrize("layout", ["{0}{1}", "{0}\n{1}", "{1}{0}", "{0}{1}{0}", "{0}\n{1}\n{0}"])
def test_a_log_that_holds_a_report_is_not(replaceable, layout):
    assert [text for text in written() if replaceable(layout.format(text, LOG))] == []


def test_nor_are_reports_that_were_appended_to_one_file(replaceable):
    assert [text for text in written() if text.count("\n") > 1 and replaceable(text * 2)] == []


@pytest.mark.parametrize(
    "text",
    [
        "unknown: option --lr\n\nusage: train.py\n",
        "## Healthy\n\nMy notes.\n",
        "<!doctype html>\n<title>trainmon: my notes</title>\n<body></body>\n</html>",
        '{"schema": 1, "lr": 0.1}',
        '{"$schema": "https://www.speedscope.app/file-format-schema.json", "exporter": "py-spy"}',
        json.dumps({"traceEvents": [{"ph": "X", "ts": 1}], "displayTimeUnit": "ms"}),
        '{"traceEvents":[{"ph":"X","ts":1}],"displayTimeUnit":"ms"}\n',
        "main (a.py:1);step (a.py:9) 12\n",
        "worker 1\nworker 2\n",
        "[" * 100_000,
    ],
    ids=lambda text: text[:20],
)
def test_nor_is_what_others_wrote(replaceable, text):
    assert not replaceable(text)
