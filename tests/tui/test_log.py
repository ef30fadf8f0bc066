import asyncio
from types import SimpleNamespace

from tests.support import ticks as t
from tests.support.screen import screen_of
from trainmon.schema.log import LogText
from trainmon.schema.look import Look
from trainmon.tui.app import TrainmonApp

REPORT = t.report_of(t.job(t.STARVED, workers=2, gpus=(t.gpu(0.2),)))
LONG = LogText("Output: job.out", tuple(f"line {n}." for n in range(100)))


def test_it_shows_the_end_as_text_and_folds_long_lines():
    log = LONG._replace(lines=(*LONG.lines, "[bold]x[/b]" + "y" * 100 + "z"))
    screen = screen_of(REPORT, keys="o", log=(log,))
    assert all(part in screen for part in ("o Log", "job.out", "line 99.", "[bold]x[/b]", "yz"))


def test_it_scrolls_to_the_top_and_follows_again():
    top = screen_of(REPORT, keys=("o", *["pageup"] * 7), log=(LONG,))
    assert ("line 0." in top, "line 18." in top, "81 more below" in top) == (True, True, True)
    assert "line 99." in screen_of(REPORT, keys=("o", "pageup", "f"), log=(LONG,))


def test_a_stream_without_a_file_gets_only_its_sentence():
    screen = screen_of(REPORT, keys="o", log=(LONG, LogText("Standard error", problem="A pipe.")))
    assert ("A pipe." in screen, screen.count("│ line ")) == (True, 15)


def test_it_is_read_only_while_it_is_shown():
    looks = []

    async def run():
        feed = SimpleNamespace(shown=lambda: (REPORT, None), failure=None, take_native=None)
        app = TrainmonApp(feed, Look(), lambda: looks.append(1) or (LONG,))
        async with app.run_test() as pilot:
            await pilot.press("2", "1")
            assert not looks
            await pilot.press("o")
            while len(looks) < 3:
                await pilot.pause(0.05)
            await pilot.press("1")
            looks.clear()
            await pilot.pause(0.7)
            assert not looks

    asyncio.run(run())
