import asyncio
from types import SimpleNamespace

from textual.events import Key

from tests.support import ticks as t
from trainmon.schema.look import Look
from trainmon.tui.app import TrainmonApp

REPORT = t.report_of(t.job(t.STARVED, workers=2))
MOVES = {
    "space": "pause",
    "left": "back",
    "right": "forward",
    "shift+left": "far_back",
    ",": "far_back",
    "shift+right": "far_forward",
    ".": "far_forward",
    "home": "start",
    "end": "end",
    "[": "previous_stall",
    "]": "next_stall",
    "-": "slower",
    "+": "faster",
    "=": "faster",
}


def drive(use):
    moves = []

    async def run():
        feed = SimpleNamespace(shown=lambda: (REPORT, None), failure=None, take_native=None)
        feed.refresh, feed.move = lambda: None, moves.append
        app = TrainmonApp(feed, Look())
        async with app.run_test() as pilot:
            await pilot.pause()
            await use(app, pilot)

    asyncio.run(run())
    return moves


def test_the_keys_of_time_move_it_unless_the_view_takes_them():
    assert drive(lambda _, pilot: pilot.press(*MOVES, "4", "left")) == list(MOVES.values())


def test_keys_open_and_close_views():
    async def use(app, pilot):
        for key, view in (
            ("tab", "Findings"),
            ("?", "Help"),
            ("escape", "Findings"),
            ("shift+tab", "Overview"),
            ("4", "FlameGraph"),
            ("escape", "Overview"),
        ):
            await pilot.press(key)
            assert [type(v).__name__ for v in app.query(".view") if v.display] == [view]

    drive(use)


def test_keys_that_come_at_once_keep_their_order():
    async def use(app, pilot):
        for name, character in (("4", "4"), ("slash", "/"), ("q", "q"), ("1", "1")):
            app.post_message(Key(name, character))
        await pilot.pause()
        await pilot.pause()
        assert "/q1_" in "".join(strip.text for strip in app.screen._compositor.render_strips())

    drive(use)
