"""The table of all jobs."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.support.top_rows import cards, row
from trainmon.schema.look import Look
from trainmon.schema.top import Top
from trainmon.tui.top import TopApp

JOBS = [
    row(3_100_001, "slow_workers", 0.62, gpus=cards(0, 1, 2, 3), line="data.py:31", advice="Add."),
    row(3_100_002, "oversubscription", 0.4, gpus=cards(4), stacks_problem="It is not yours."),
    row(3_100_003, command="python run.py --dir [/data/x]"),
    row(3_100_004, "healthy", gpus=cards(5), user="beatrice"),
]


def shown(top, *steps, size=(80, 24), hosts=False):
    """The screen and the job that was opened. A step is a key, a click or a newer table."""

    async def run():
        feed = SimpleNamespace(latest=top, failure=None)
        app = TopApp(feed, Look(), "node", hosts)
        async with app.run_test(size=size) as pilot:
            for step in steps:
                if isinstance(step, Top):
                    feed.latest = step
                    app.announce()
                else:
                    await (pilot.press(step) if isinstance(step, str) else pilot.click(offset=step))
                await pilot.pause()
            await pilot.pause()
            screen = "\n".join(strip.text for strip in app.screen._compositor.render_strips())
        print(screen)
        return screen, app.return_value

    return asyncio.run(run())


def test_a_small_terminal_has_every_figure_and_the_first_jobs_advice():
    screen, _ = shown(Top(jobs=JOBS))
    first = next(line for line in screen.split("\n") if "▶" in line)
    assert " ".join(first.split()) == "▶ 3100001 ada 0-3 30% 12.5 11h slow_workers 62% 2m"
    assert "4 jobs on 6 GPUs, 2.9 GPUs lost, 1 to look at" in screen
    for words in ("oversubscription?", "costs 62% · data.py:31", "train3100001.py", "→ Add."):
        assert words in screen


def test_a_wide_terminal_adds_the_line_and_the_command_and_text_stays_text():
    screen, _ = shown(Top(jobs=JOBS), size=(160, 45), hosts=True)
    for words in ("Host", "Slow DataLoader workers", "data.py:31  train3100001.py", "[/data/x]"):
        assert words in screen


@pytest.mark.parametrize("size", [(80, 24), (60, 12)])
def test_the_verdict_its_cost_and_its_age_are_the_last_to_go(size):
    screen, _ = shown(Top(jobs=JOBS), size=size, hosts=True)
    assert "Cost  Age" in screen


def test_the_choice_stays_with_its_job_when_the_order_changes():
    screen, _ = shown(Top(jobs=JOBS), "down", Top(jobs=JOBS[::-1]))
    assert "It is not yours." in screen
    assert shown(Top(jobs=JOBS), "down", Top(jobs=JOBS[::-1]), "enter")[1] == JOBS[1]


def test_one_click_chooses_and_a_second_opens():
    assert shown(Top(jobs=JOBS), (10, 6))[1] is None
    assert shown(Top(jobs=JOBS), (10, 6), (10, 6))[1] == JOBS[3]


def test_many_jobs_scroll_above_the_problems():
    top = Top(jobs=[row(pid) for pid in range(100, 140)], problems=["b: It does not answer."])
    screen, _ = shown(top, "end")
    assert all(words in screen for words in ("▶ 139", "40 of 40", "b: It does not answer."))


def test_without_jobs_it_says_so_only_once_it_knows():
    assert "No training job" not in shown(None, "enter", "down")[0]
    assert "No training job" in shown(Top(jobs=[], complete=True), "enter")[0]


def test_the_help_fits():
    screen, _ = shown(Top(jobs=JOBS), "?")
    assert "is less sure." in screen
