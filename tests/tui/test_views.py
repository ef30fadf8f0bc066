import re

import pytest
from msgspec.structs import replace

from tests.support import ticks as t
from tests.support.rounds import ALL_REDUCE, METRICS, rank, rounds, stepping
from tests.support.screen import screen_of, strips_of
from trainmon.schema.look import Look
from trainmon.schema.tick import SourceLine

AROUND = tuple(f"    statement_{number}()" for number in range(1, 14))
SOURCE = (*t.LINES, SourceLine("/work/data.py", 7, "statement_7()", around=AROUND))
STARVED = t.report_of(t.job(t.STARVED, workers=2, gpus=(t.gpu(0.2),), lines=SOURCE))
EVERY_VIEW = "2345678?1"


def line_with(text, screen):
    return next(line for line in screen.splitlines() if text in line)


def test_a_finding_has_its_source_with_shares_and_the_next_can_be_chosen():
    screen = screen_of(STARVED, (100, 40), "2")
    assert re.search(r"100% ▶ +7 +statement_7", screen)
    assert "%" not in line_with("statement_8", screen)
    assert "share of a worker's time" in screen
    assert "follows from slow_workers" in screen_of(STARVED, (100, 40), ("2", "down"))


def test_a_stall_its_phase_and_the_step_rate_line_up():
    def saving(time):
        return time % 20 >= 15

    ticks = t.scripted(
        lambda time: t.SAVING if saving(time) else t.training(time),
        52,
        steps_at=lambda time: t.STEP_RATE * (15 * (time // 20) + min(15, time % 20)),
    )
    report = t.report_of(ticks)
    marked = [point.seconds for point in report.history if point.stall == "checkpoint"]
    still = [point.seconds for point in report.history if point.momentary_steps_per_second == 0]
    assert marked == still == [*range(16, 21), *range(36, 41)]
    screen = screen_of(report, (80, 24), "3")
    stalls, phase = line_with("Stalls", screen), line_with("│ checkpoint", screen)
    assert [n for n, c in enumerate(stalls) if c == "!"] == [
        n for n, c in enumerate(phase) if c == "█"
    ]
    assert stalls.count("!") == 10


def test_the_flame_graph_folds_zooms_and_searches():
    assert "A worker's stacks" in screen_of(STARVED, keys="4")
    folded, unfolded = (screen_of(STARVED, (200, 24), keys) for keys in ("4w", "4wl"))
    assert ("_try_get_data" in folded, "_try_get_data" in unfolded) == (False, True)
    zoomed = screen_of(STARVED, keys=("4", "w", "down", "down", "right", "enter"))
    assert "forward net.py:5 7%" in zoomed
    assert "run.py:10" not in zoomed
    assert "80% of the time matches" in screen_of(STARVED, keys="4w/try_get")


def test_keys_that_are_typed_into_a_search_do_nothing_else():
    assert "/q1?" in screen_of(STARVED, keys="4/q1?")


def test_each_thread_has_its_stack():
    screen = screen_of(STARVED, keys="5")
    assert "trainer 100: MainThread" in screen
    assert re.search(r"__getitem__ data.py:7 +statement_7", screen)


def test_tables_sort_by_key_and_by_click():
    rows = [
        replace(row, cpu=cpu) for row, cpu in zip(STARVED.processes, (0.5, None, 0.9), strict=True)
    ]

    def order(*keys):
        return re.findall(r" (10\d) ", screen_of(replace(STARVED, processes=rows), keys=keys)[160:])

    assert order("6") == ["100", "101", "102"]
    assert order(*"6>>>") == order((39, 1), (16, 4)) == ["102", "100", "101"]
    assert order(*"6>>>i") == ["100", "102", "101"]


def test_of_many_ranks_the_odd_one_leads():
    waits = rank(stepping((t.FORWARD, 0.15), (t.BACKWARD, 0.25), (ALL_REDUCE, 0.6)), running=0.4)
    scores = rank(stepping((t.FORWARD, 0.15), (t.BACKWARD, 0.25), (METRICS, 0.6)))
    report = t.report_of(rounds([scores if each == 21 else waits for each in range(24)]))
    for keys in ("", "r"):
        lines = screen_of(report, keys=keys).splitlines()
        assert "* 21" in lines[lines.index(line_with("Verdict", "\n".join(lines))) + 1]


@pytest.mark.parametrize("keys", ["1", "3", "4", "8"])
def test_ascii_leaves_no_other_character(keys):
    report = replace(STARVED, job=replace(STARVED.job, command="训练.py"))
    screen = screen_of(report, keys=keys, look=Look(ascii=True))
    assert screen.isascii()
    assert {len(line) for line in screen.splitlines()} == {80}


def test_no_color_leaves_no_colour(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    styles = [segment.style for strip in strips_of(STARVED) for segment in strip if segment.style]
    assert {colour.name for s in styles for colour in (s.color, s.bgcolor) if colour} == {"default"}


def test_the_theme_switches():
    def grounds(**options):
        return {s.style.bgcolor.name for strip in strips_of(STARVED, **options) for s in strip}

    assert grounds() == {"#14171c"}
    assert grounds(keys="t") == grounds(look=Look("light")) == {"#ffffff"}


@pytest.mark.parametrize("size", [(1, 1), (20, 6), (250, 70)])
@pytest.mark.parametrize(
    "report",
    [None, STARVED, t.report_of(t.job({}, tracks=(), processes=(), host=None))],
    ids=["before the first tick", "with a finding", "with nothing read"],
)
def test_every_view_draws_at_any_size(size, report):
    assert len(screen_of(report, size, EVERY_VIEW).split("\n")) == size[1]
