import json
from collections import Counter

import pytest

from tests.support import ticks as t
from trainmon.errors import UserError
from trainmon.render.formats import render
from trainmon.replay.files import load_report

REPORT = t.report_of(t.job(t.STARVED, workers=1, gpus=(t.gpu(0.2),)))


def test_folded_weights_are_milliseconds():
    lines = dict(line.rsplit(" ", 1) for line in render(REPORT, "folded").splitlines())
    waiting = ";".join(f"{f.function} ({f.file}:{f.line})" for f in t.WAITING)
    assert lines[f"trainer;{waiting}"] == "8000"
    assert sum(map(int, lines.values())) == 20_000


def test_speedscope_has_each_thread_in_seconds():
    document = json.loads(render(REPORT, "speedscope"))
    trainer, worker = document["profiles"]
    seconds = Counter()
    for sample, weight in zip(trainer["samples"], trainer["weights"], strict=True):
        seconds[document["shared"]["frames"][sample[-1]]["name"]] += weight
    assert seconds == pytest.approx({"_try_get_data": 8, "forward": 0.7, "backward": 1.3})
    assert (worker["name"], worker["endValue"]) == ("worker 101: MainThread", 10)


def test_the_traces_slices_nest_and_share_the_counters_clock():
    events = json.loads(render(REPORT, "perfetto"))["traceEvents"]
    begun, seconds = [], Counter()
    for event in (each for each in events if each["ph"] in "BE" and each["pid"] == t.TRAINER):
        if event["ph"] == "B":
            begun.append(event)
        else:
            start = begun.pop()
            seconds[start["name"]] += (event["ts"] - start["ts"]) / 1e6
    assert (begun, seconds["<module>"], seconds["backward"]) == ([], 10, pytest.approx(1.3))
    load = [(each["ts"], each["args"]["(share)"]) for each in events if each.get("name") == "GPU 0"]
    assert load == [(second * 10**6, 0.2) for second in range(10)]


def test_a_json_report_has_no_stacks_to_export_but_keeps_the_rest(tmp_path):
    (path := tmp_path / "report.json").write_text(render(REPORT, "json"))
    with pytest.raises(UserError, match="A JSON report holds none"):
        render(load_report(path), "folded")
    assert render(load_report(path), "md") == render(REPORT, "md")
    assert "Timeline" in render(load_report(path), "html")
