"""The run's past, its loss, the next pause and memory, in every format."""

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.screen import screen_of
from tests.support.whole_run import with_the_whole_run
from trainmon.render import outlook_wording
from trainmon.render.drawings import RunAxis
from trainmon.render.formats import render
from trainmon.render.run_charts import loss_chart
from trainmon.schema.outlook import EarlierPoint, LossValue, MemoryRow
from trainmon.schema.report import Event
from trainmon.units import scalar

PLAIN = t.report_of(t.job(t.STARVED, workers=1))
WHOLE = replace(with_the_whole_run(PLAIN), events=[Event("validation", 600, 40, 9, None, "log")])


def shown(report, form):
    text = screen_of(report, form) if isinstance(form, tuple) else render(report, form)
    return " ".join(text.replace("&#39;", "'").replace("\\_", "_").split())


def with_losses(*losses):
    earlier = [EarlierPoint(at - len(losses), None, each) for at, each in enumerate(losses)]
    return replace(PLAIN, earlier=earlier)


@pytest.mark.parametrize("form", ["text", "md", "html"])
@pytest.mark.parametrize(
    "fact",
    [
        "update 42,000 of 100,000, 4 h 0 min left, 5 h 0 min allowed",
        "validates at train.py:88 in 4 min, every 2,000 steps",
        "saves in 15 min, every 5,000 steps, for 12 s",
        "0.412 (train_loss); learning rate 3e-4",
        "6.3 GB of 16 GB, growing 12 MB/min",
        "3 h 0 min before watching; steps/s from 10.0 to 5.0; loss from 1.907 to 0.4068",
        "40 s each, by the job's own records",
    ],
)
def test_every_format_has_the_fact_only_where_it_is_known(form, fact):
    assert fact in shown(WHOLE, form)
    assert fact not in shown(PLAIN, form)


def test_html_charts_the_run_from_its_start():
    html = render(WHOLE, "html")
    assert all(f"{name} over the run" in html for name in ("Steps", "Loss", "Learning rate"))
    assert "watching began" in html
    assert "over the run" not in render(PLAIN, "html")


@pytest.mark.parametrize("form", ["text", "md", "html", (80, 24)])
@pytest.mark.parametrize(
    ("kind", "cost", "words"),
    [
        ("crashed", 1, "the run is over"),
        ("diverged", 1, "nothing is learned"),
        ("time_limit", 0, "a coming failure"),
    ],
)
def test_a_failure_is_no_cost(form, kind, cost, words):
    finding = replace(PLAIN.findings[0], kind=kind, cost=cost, speedup=None)
    text = shown(replace(PLAIN, verdict=kind, findings=[finding]), form)
    assert (words in text, "costs 100%" in text) == (True, False)


@pytest.mark.parametrize("form", ["text", "html", (80, 24)])
def test_a_loss_that_is_not_finite_is_not_shown_as_a_number(form):
    assert "not finite" in shown(replace(PLAIN, loss=LossValue("loss", None, False)), form)


@pytest.mark.parametrize(
    ("losses", "scale"),
    [
        ((0.002, 0.001), "0 to 0.002"),
        ((-4, 0.9), "-5 to 1"),
        ((0, 0), "0 to 1"),
        ((*[1] * 50, 1e308, float("inf")), "0 to 5"),
    ],
)
def test_the_scale_of_the_loss_fits_all_but_a_spike(losses, scale):
    assert loss_chart(with_losses(*losses)).scale == scale


def test_an_unknown_loss_leaves_a_gap():
    area = RunAxis(-4, 0).area(loss_chart(with_losses(1, 1, None, 0.5)))
    assert area == "M0 100V0H0V0H25V100ZM50 100V50H75V100Z"


@pytest.mark.parametrize(
    ("rate", "words"),
    [(None, ""), (10, ", steady"), (1000, ", growing 3.6 MB/h"), (-1e5, ", shrinking 6.0 MB/min")],
)
def test_the_trend_of_memory(rate, words):
    assert outlook_wording.memory(MemoryRow(2_000_000_000, None, rate)) == f"2.0 GB{words}"


def test_scalars_of_any_size():
    values = (None, 0, 2.302585, -1.25e-5, 123456)
    assert list(map(scalar, values)) == ["-", "0", "2.303", "-1.25e-5", "1.23e5"]
