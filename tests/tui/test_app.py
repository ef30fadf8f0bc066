import pytest

from tests.support import ticks as t
from tests.support.screen import screen_of
from trainmon.schema.tick import Job, Missing, SourceLine
from trainmon.tui.chart import block_rows, braille_rows


def starved(**options):
    return t.report_of(t.job(t.STARVED, **{"workers": 2, "gpus": (t.gpu(0.2),), **options}))


def test_everything_fits_80_by_24():
    screen = screen_of(starved())
    for part in (
        "Training waits for data 80% of the time",
        "data.py:7",
        "also: GPU starved",
        "Where a step's 200 ms go",
        "5.0 steps/s",
        "20% load",
        "2.2 of 8 cores",
        "Disk",
        "q quit",
    ):
        assert part in screen


def test_many_workers_are_counted_where_they_do_not_fit():
    screen = screen_of(starved(workers=64), (160, 45))
    assert all(part in screen for part in ("Trainer and 64 workers", "more: press 6", "Hot lines"))


@pytest.mark.parametrize("keys", ["1", "2", "5"])
def test_markup_from_the_job_stays_text(keys):
    lines = (SourceLine("/work/data.py", 7, "x[/b] = y[@click=app.quit]"),)
    screen = screen_of(
        starved(job=Job(100, "h", "t.py --dir [/data/x]"), lines=lines), (120, 50), keys
    )
    assert "[/data/x]" in screen
    assert "x[/b] = y[@click=app.quit]" in screen


def test_no_gpu_gives_the_reason_and_no_panel():
    screen = screen_of(t.report_of(t.job(t.COMPUTING, missing=(Missing("gpu", "No driver."),))))
    assert "No driver." in screen
    assert "GPU 0" not in screen


def test_a_chart_tells_full_from_zero_from_unknown():
    assert braille_rows([None, None, 0, 0, 1, 1], top=1, width=3, height=2) == ["  ⣿", " ⣀⣿"]
    assert block_rows([None, 0, 0.25, 1], top=1, height=2) == ["   █", " _▄█"]


def test_the_gpu_view_has_the_sync_table_and_the_idle_split():
    report = t.report_of(t.job({t.SYNC: 0.6, t.OTHER: 0.3, t.BACKWARD: 0.1}, gpus=(t.gpu(0.6),)))
    assert "GPU idle 40%, by estimate: 30 other host code" in screen_of(report)
    assert "60% costs run.py:13 .item() loss.item()" in " ".join(
        screen_of(report, keys="g").split()
    )


@pytest.mark.parametrize(
    ("keys", "dumps"), [("y", 0), ("n", 0), (("n", "escape", "y"), 0), ("nyy", 1)]
)
def test_a_native_dump_needs_a_yes_to_its_warning(keys, dumps):
    taken = []
    screen = screen_of(starved(), keys=keys, take_native=lambda: taken.append(1))
    assert (len(taken), "pauses the job" in screen) == (dumps, keys == "n")
