import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.screen import screen_of
from trainmon.render.formats import render
from trainmon.schema.report import Location, Row
from trainmon.schema.tick import SourceLine

STARVED = t.report_of(t.job(t.STARVED, workers=1))
SAVE = Row(
    phase="checkpoint",
    location=Location("/w/t.py", 36, "main", "save(x[/b], <i>)"),
    share=0.25,
    ms_per_step=50,
    period_seconds=14,
    resource="storage",
    trains=False,
    kind="checkpoint",
)
UNSAMPLED = Row(phase=None, location=None, share=0.75, ms_per_step=150)


def shown(report, form):
    text = screen_of(report, form) if isinstance(form, tuple) else render(report, form)
    return " ".join(text.split())


@pytest.mark.parametrize("form", ["text", "md", "html", (80, 24), (160, 45)])
def test_a_row_is_shown_whole_after_the_findings(form):
    text = shown(replace(STARVED, breakdown=[UNSAMPLED, SAVE]), form).replace("&#39;", "'")
    findings, table = text.split("Where a step's 200 ms go")
    assert "num_workers" in findings.replace("\\", "")
    for part in ("25%", "50", "t.py:36", "14 s", "storage", "Trains", "Finding", "not sampled"):
        assert part in table


@pytest.mark.parametrize(
    ("form", "source"),
    [
        ("text", "save(x[/b], <i>)"),
        ("md", r"save(x\[/b\], \<i\>)"),
        ("html", "save(x[/b], &lt;i&gt;)"),
        ((160, 45), "save(x[/b], <i>)"),
    ],
)
def test_the_source_stays_text(form, source):
    assert source in shown(replace(STARVED, breakdown=[UNSAMPLED, SAVE]), form)


def test_an_earlier_report_shows_its_phases_and_the_trainers_hot_lines():
    text = shown(replace(STARVED, breakdown=None), "text")
    assert "Share ms Phase 80% ######## 160 data" in text
    assert "Hot lines trainer 80%" in text
    assert "Hot lines worker" in shown(STARVED, "text")


def test_without_a_rate_no_time_is_given():
    rows = [replace(each, ms_per_step=None) for each in (UNSAMPLED, SAVE)]
    text = shown(replace(STARVED, steps=None, breakdown=rows), "text")
    assert "Where the time goes Share Phase" in text


def test_the_blamed_row_stays_where_not_all_fit():
    others = [replace(SAVE, share=0.1, kind=None, period_seconds=n) for n in range(1, 10)]
    report = replace(STARVED, breakdown=[*others, replace(SAVE, share=0.09, kind="slow_workers")])
    screen = screen_of(report)
    assert "slow_workers" in screen
    assert " more: " in screen
    assert screen_of(report, keys=("2", "down", "down")).count("t.py:36") == 10


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
def test_a_long_blamed_line_is_folded(size):
    line = SourceLine("/work/data.py", 7, f"image = {'blur(' * 16}photo{')' * 16}.the_end")
    assert ".the_end" in screen_of(t.report_of(t.job(t.STARVED, workers=1, lines=(line,))), size)
