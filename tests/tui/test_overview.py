"""What the overview gives its room to."""

import re

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.screen import screen_of
from tests.support.whole_run import with_the_whole_run
from trainmon.render.run_charts import speed_chart
from trainmon.schema.report import Action, HotLine, Location, Upcoming
from trainmon.tui.chart import run_heights
from trainmon.tui.trail import Trail

STARVED = with_the_whole_run(t.report_of(t.job(t.STARVED, workers=2, gpus=(t.gpu(0.2),))))
HEALTHY = replace(STARVED, verdict="healthy", findings=[])
LONG = Location(f"/work/{'long_name_' * 8}.py", 1234, "load", f"x = {'f(' * 19}y{')' * 19}.end")


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
@pytest.mark.parametrize("breakdown", [STARVED.breakdown, None], ids=["charts", "tables"])
def test_it_has_the_whole_run(size, breakdown):
    screen = screen_of(replace(STARVED, breakdown=breakdown, phases=None), size)
    for part in (
        "42%",
        "4 h 0 min left, 5 h 0 min allowed",
        "validates at train.py:88 in 4 min, every 2,000 steps",
        "0.412",
        "lr 3e-4",
        "6.3 GB of 16 GB, growing 12 MB/min",
    ):
        assert part in screen


def test_the_charts_of_speed_and_loss_mark_where_watching_began():
    screen = screen_of(HEALTHY, (160, 45))
    assert re.search(r"⣿{20,}.*┊.*⣿{20,}.*┊", screen)
    assert screen.count("3 h 0 min, watched ") == 2
    assert "┊" not in screen_of(replace(HEALTHY, earlier=[]), (160, 45))


def test_a_change_of_speed_is_where_it_happened():
    heights = run_heights(speed_chart(HEALTHY), end=-1, step=1800, count=7)
    assert heights == pytest.approx([None, 1, 1, 1, 1, 0.5, 0.5], abs=0.02)


def test_a_disk_gets_a_chart_only_when_it_reads():
    def screen(rate):
        history = [replace(each, disk_read_bytes_per_second=rate) for each in HEALTHY.history]
        return screen_of(replace(HEALTHY, history=history), (160, 45))

    assert ("─ Disk read" in screen(100), "─ Disk read" in screen(5e7)) == (False, True)


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
def test_a_long_file_name_gives_way_to_its_line(size):
    report = replace(
        STARVED,
        breakdown=None,
        phases=None,
        hot_lines=[HotLine("worker", 0.9, LONG)],
        upcoming=[Upcoming("validation", replace(LONG, line=88), 240, 2000)],
    )
    screen = screen_of(report, size)
    assert re.search(r"90%  long_name_\w*…:1234  x = f\(", screen)
    assert ":88 in 4 min, every 2,000 steps" in screen
    assert (").end" in screen) == (size[0] == 160)


def test_advice_that_is_cut_keeps_its_warning():
    action = Action("Shrink the images. " * 40, effect="training")
    report = replace(STARVED, findings=[replace(STARVED.findings[0], actions=[action])])
    assert re.search(r"→ \(Changes training\) Shrink.*…", screen_of(report))


def test_what_falls_out_of_the_history_stays_in_the_chart():
    def watched(until):
        times = range(until - 600, until, 2)
        history = [replace(HEALTHY.history[-1], seconds=each) for each in times]
        return replace(HEALTHY, earlier=[], history=history)

    def known(report):
        heights = run_heights(speed_chart(report), report.history[-1].seconds, 3600, 20)
        return [each is not None for each in heights]

    trail = Trail()
    for until in range(600, 36_001, 600):
        night = trail.extended(watched(until))
    assert (known(night), len(night.earlier) <= 400) == ([False] * 10 + [True] * 10, True)
    trail.extended(watched(71_000))
    assert not any(known(trail.extended(watched(72_000)))[11:-1])  # A replay skipped those hours.
